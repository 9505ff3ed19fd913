# Needs the repository variable REGISTRY, and the secrets REGISTRY_USERNAME and REGISTRY_PASSWORD: docs/guides/release.md.
name: Release

on:
  push:
    tags: ['v[0-9]+.[0-9]+.[0-9]+']

permissions: {}

concurrency:
  group: release-${{ github.ref }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check the tag and the registry
        env:
          REGISTRY: ${{ vars.REGISTRY }}
        run: |
          : "${REGISTRY:?Set the repository variable REGISTRY, such as registry.example.com/platform.}"
          version=$(node --print 'require("./package.json").version')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "The tag is $GITHUB_REF_NAME, but package.json has the version $version." >&2
            exit 1
          fi

  test:
    needs: check
    permissions:
      contents: read
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: test
    # Its image has Docker, buildah and Helm.
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: release
    permissions:
      contents: read
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Log in to the registry
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: printenv PASSWORD | docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin
      - name: Publish
        # Naming the shell turns pipefail on.
        shell: bash
        run: npm run --silent release -- "$REGISTRY" | tee summary.txt
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: |
            summary.txt
            dist/release/*.tgz
          if-no-files-found: error

  # The one job that may write to the repository runs none of its code.
  announce:
    needs: publish
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: release
      - name: Create the release, with the command line and the chart
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sed 's|./dist/release/|./|; s/^/    /' summary.txt >notes.md
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md dist/release/*.tgz
