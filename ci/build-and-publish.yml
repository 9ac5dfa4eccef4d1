# Builds, verifies and publishes oneDNN's variants for linux-64. Copy it to .github/workflows/.
#
# Variables:
#   TOOLKIT         where pip finds onednn-toolkit, such as git+https://...; default: this repository
#   PUBLISH_TO      the value of `toolkit publish --to`; without it, nothing is published
#   CHANNEL         for anaconda and cloudsmith targets: the URL that users install from
#   PUBLISH_PUBLIC  `true` allows a target that makes the files public
# Secrets:
#   TOOLKIT_MIRROR  a mirror of conda-forge, with credentials if it requires them
#   AWS_REGION, AWS_ENDPOINT_URL  for a bucket; the second if it is not on AWS
#   COMPILE_CACHE   a redis:// or http:// ccache server; default: GitHub's cache
#   and, in the environment `publish`, the target's credentials, as in the last step
#
# Only a commit on the default branch is published. The job with the credentials runs no code from
# the packages.
name: Build and publish oneDNN

on:
  push:
    tags: ["v*"]
  workflow_dispatch:
    inputs:
      onednn:
        description: The oneDNN release; empty for the toolkit's default
        type: string
      build-number:
        description: Raise it to publish a release again
        type: number
        default: 0
      publish:
        description: Publish the packages
        type: boolean
        default: false

permissions:
  contents: read

concurrency:
  group: onednn-packages

env:
  TOOLKIT: ${{ vars.TOOLKIT || format('file://{0}', github.workspace) }}
  TOOLKIT_MIRROR: ${{ secrets.TOOLKIT_MIRROR }}

jobs:
  build:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        # The OpenMP variants share nearly all objects and their dependency packages, so they are
        # one job. Each other runtime recompiles every file.
        include:
          - { name: omp, flag: --all }
          - { name: tbb, flag: --threading=tbb }
          - { name: threadpool, flag: --threading=threadpool }
          - { name: seq, flag: --threading=seq }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - &python
        uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - &toolkit
        name: Install the toolkit
        run: pip install "onednn-toolkit[s3] @ $TOOLKIT"
      - name: Restore the compile cache
        uses: actions/cache/restore@v5
        with:
          path: |
            ~/.cache/onednn-toolkit/ccache
            ~/.cache/onednn-toolkit/supporting
          key: onednn-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: onednn-${{ matrix.name }}-
      - name: Build and test
        env:
          FLAG: ${{ matrix.flag }}
          ONEDNN: ${{ inputs.onednn || (github.ref_type == 'tag' && github.ref_name) || '' }}
          NUMBER: ${{ inputs.build-number }}
          CACHE: ${{ secrets.COMPILE_CACHE }}
        run: |
          # The cache's URL may contain a password, so the toolkit expands it, not the shell.
          toolkit build "$FLAG" -o output ${CACHE:+"--compile-cache=\${CACHE}"} \
            ${ONEDNN:+"--onednn=$ONEDNN"} ${NUMBER:+"--build-number=$NUMBER"}
      - name: Verify
        run: toolkit verify output
      - name: Save the compile cache
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v5
        with:
          path: |
            ~/.cache/onednn-toolkit/ccache
            ~/.cache/onednn-toolkit/supporting
          key: onednn-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v6
        with:
          name: packages-${{ matrix.name }}
          path: |
            output/linux-64/*.conda
            output/linux-64/*.tar.bz2
          if-no-files-found: error

  publish:
    needs: build
    if: vars.PUBLISH_TO != '' && (github.event_name == 'push' || inputs.publish)
    runs-on: ubuntu-latest
    environment: publish
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Reject a commit that was not merged
        env:
          BRANCH: ${{ github.event.repository.default_branch }}
        run: |
          if ! git merge-base --is-ancestor HEAD "refs/remotes/origin/$BRANCH"; then
            echo "::error::This commit is not on $BRANCH. Merge it, then publish."
            exit 1
          fi
      - *python
      - *toolkit
      - uses: actions/download-artifact@v7
        with:
          pattern: packages-*
          merge-multiple: true
          path: packages
      - name: Publish
        env:
          TO: ${{ vars.PUBLISH_TO }}
          CHANNEL: ${{ vars.CHANNEL }}
          PUBLIC: ${{ vars.PUBLISH_PUBLIC == 'true' && 'yes' || '' }}
          ANACONDA_API_KEY: ${{ secrets.ANACONDA_API_KEY }}
          ARTIFACTORY_TOKEN: ${{ secrets.ARTIFACTORY_TOKEN }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_DEFAULT_REGION: ${{ secrets.AWS_REGION || vars.AWS_REGION || 'us-east-1' }}
          AWS_ENDPOINT_URL: ${{ secrets.AWS_ENDPOINT_URL || vars.AWS_ENDPOINT_URL }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          CLOUDSMITH_API_KEY: ${{ secrets.CLOUDSMITH_API_KEY }}
          PREFIX_API_KEY: ${{ secrets.PREFIX_API_KEY }}
          QUETZ_API_KEY: ${{ secrets.QUETZ_API_KEY }}
        # The build job has run the consumer tests.
        run: |
          toolkit publish packages --to "$TO" --no-consumers \
            ${CHANNEL:+"--channel=$CHANNEL"} ${PUBLIC:+--public}
