# Each file named below, in the repository's requests/ folder, is one job. The runners have agentbox
# and claude installed.
name: requests
on: workflow_dispatch
permissions:
  contents: read
jobs:
  request:
    runs-on: self-hosted
    strategy:
      fail-fast: false
      matrix:
        request: [fix-parser.md, update-docs.md]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - env:
          REQUEST: ${{ matrix.request }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          mkdir "$RUNNER_TEMP/requests"
          cp "requests/$REQUEST" "$RUNNER_TEMP/requests/"
          agentbox queue "$RUNNER_TEMP/requests" "$RUNNER_TEMP/results" --once -p claude \
            -- claude -p --dangerously-skip-permissions
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.request }}
          path: ${{ runner.temp }}/results
