# A workflow for .github/workflows/. In place of OWNER and COMMIT, name a copy of agentbox's
# repository and the commit of it that you trust.
name: test
on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - id: box
        uses: OWNER/agentbox/packaging/action@COMMIT
        env:
          # Text that a stranger chose goes in by a variable, and never into `run`.
          TITLE: ${{ github.event.pull_request.title }}
        with:
          run: |
            echo "Testing $TITLE"
            make test
          allow: mirror.example.com
          env: |
            TITLE
            CI=true
          timeout: 30m
      - if: always() && steps.box.outputs.denied != '0'
        run: echo "The job's summary lists what the box was refused."
