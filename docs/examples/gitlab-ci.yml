# For .gitlab-ci.yml. The runner, or the job's image, needs agentbox and bash.
.agentbox:
  variables:
    BOX_POLICY: default # a preset, a file or inline JSON
    BOX_ALLOW: "" # hosts, with spaces between them
    BOX_ENV: "" # the names of the variables to pass on, likewise
  script:
    - |
      (
        set -f # "*.example.com" is not a pattern for files
        agentbox=$(command -v agentbox) || { echo "agentbox is not installed" >&2; exit 125; }
        scratch=$(mktemp -d)
        trap 'rm -rf "$scratch"' EXIT

        # The runner can leave the job's token in the URL of each remote.
        find . -type f -path '*/.git/*' -name config \
          -exec sed -i -E 's,://gitlab-ci-token:[^@/]*@,://,' {} +

        set -- "--policy=$BOX_POLICY"
        for host in $BOX_ALLOW; do set -- "$@" "--allow=$host"; done
        for name in $BOX_ENV; do set -- "$@" "--env=$name"; done
        # That folder has the runner's own files, and the variables of type "file".
        set -- "$@" '--policy={"never": {"read": "${CI_PROJECT_DIR}.tmp"}}'

        status=0
        "$agentbox" run "$@" --status "$scratch/status.json" -- \
          bash -e -o pipefail -c -- "${BOX_RUN:?give it the script to run}" </dev/null || status=$?

        # The box could have left a program on PATH, or a link in the place of the report.
        PATH=/usr/bin:/bin
        run=$(sed -nE 's/.*"run": *"([a-z0-9-]+)".*/\1/p' "$scratch/status.json")
        { [ -z "$run" ] || "$agentbox" log --denied "$run"; } >"$scratch/refusals"
        rm -rf agentbox-refusals.txt
        mv "$scratch/refusals" agentbox-refusals.txt
        exit "$status"
      )
  artifacts:
    when: always
    expose_as: agentbox refusals
    paths: [agentbox-refusals.txt]

test:
  extends: .agentbox
  variables:
    BOX_RUN:
      value: |
        echo "Testing $CI_COMMIT_TITLE"
        make test
      expand: false # or GitLab would paste the title into the script
    BOX_ALLOW: mirror.example.com
    BOX_ENV: CI CI_COMMIT_TITLE
