# The image holds agentbox, claude and the project, in a /work that user 1000 owns.
# The ConfigMap holds the request, as request.md.
# The node needs the profile of `agentbox doctor --print seccomp` in the kubelet's seccomp folder.
apiVersion: batch/v1
kind: Job
metadata:
  name: fix-parser
spec:
  backoffLimit: 1
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      hostUsers: false
      securityContext: {runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: agent
          image: your-image
          workingDir: /work/project
          securityContext:
            procMount: Unmasked
            appArmorProfile: {type: Unconfined}
            seccompProfile: {type: Localhost, localhostProfile: agentbox.json}
          env:
            - name: ANTHROPIC_API_KEY
              valueFrom: {secretKeyRef: {name: anthropic, key: key}}
          command: [sh, -ec]
          # A ConfigMap's files are links, which the queue ignores.
          args:
            - |
              mkdir ../requests
              cp ../config/request.md ../requests/fix-parser.md
              exec agentbox queue ../requests ../results --once -p claude \
                -- claude -p --dangerously-skip-permissions
          volumeMounts:
            - {name: request, mountPath: /work/config}
            - {name: results, mountPath: /work/results}
      volumes:
        - {name: request, configMap: {name: fix-parser}}
        - {name: results, persistentVolumeClaim: {claimName: results}}
