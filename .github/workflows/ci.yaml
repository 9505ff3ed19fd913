# docs/guides/release.md describes both workflows.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # scripts/tools.sh takes programs from Debian 12. The tests' kubelet needs root, the machine's control groups, and a
    # /tmp that is not itself an overlay.
    container:
      image: node:20-bookworm
      options: --privileged --cgroupns=host --init
      volumes: [/tmp]
    steps:
      - uses: actions/checkout@v5
        with:
          # The tests build earlier releases from the history.
          fetch-depth: 0
          persist-credentials: false
      - name: Let root use a checkout that the runner owns
        run: git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: bash .ci/run
