# Builds every job of .ci_support through conda-smithy's workflow, then verifies and uploads.
#
# Variables:
#   TOOLKIT         the URL from which pip installs onednn-toolkit, such as git+https://...
#   PUBLISH_PUBLIC  `true` consents to a service that makes the files public
# Secrets that builds receive, which must be read-only:
#   CHANNEL_NETRC   a .netrc line for the channel
#   CHANNEL_AWS_ACCESS_KEY_ID and CHANNEL_AWS_SECRET_ACCESS_KEY, for an s3:// channel
#   AWS_REGION and, if the bucket is not on AWS, AWS_ENDPOINT_URL
# Secret of the environment `publish`: the target's key, below.
#
# Only `main` is published. The jobs that have the key run no code from a package.
name: Build and publish

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      supporting:
        description: First publish intel-openmp, its mutex and mklml (once for a channel)
        type: boolean
        default: false

permissions:
  contents: read

concurrency:
  group: publish-${{ github.ref }}

env:
  CHANNEL: "@CHANNEL@"
  TO: "@TO@"
  TOOLKIT: ${{ vars.TOOLKIT }}

jobs:
  supporting:
    if: inputs.supporting
    runs-on: ubuntu-latest
    steps:
      - &python
        uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - &toolkit
        name: Install the toolkit
        run: pip install "onednn-toolkit[s3] @ ${TOOLKIT:?set the repository variable TOOLKIT}"
      - name: Build the dependency packages, and test them with a quick oneDNN
        run: |
          toolkit build --omp=gnu,intel --blas=mklml --quick -o output
          mkdir packages
          mv output/linux-64/{intel-openmp,_openmp_mutex,mklml}-* packages
      - uses: actions/upload-artifact@v6
        with:
          name: supporting
          path: packages
          if-no-files-found: error

  publish-supporting:
    needs: supporting
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    environment: publish
    steps:
      - *python
      - *toolkit
      - uses: actions/download-artifact@v7
        with:
          name: supporting
          path: packages
      - &publish
        name: Verify and publish
        env:
          ANACONDA_API_KEY: ${{ secrets.ANACONDA_API_KEY }}
          ARTIFACTORY_TOKEN: ${{ secrets.ARTIFACTORY_TOKEN }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_DEFAULT_REGION: ${{ secrets.AWS_REGION || vars.AWS_REGION || 'us-east-1' }}
          AWS_ENDPOINT_URL: ${{ secrets.AWS_ENDPOINT_URL || vars.AWS_ENDPOINT_URL }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          CLOUDSMITH_API_KEY: ${{ secrets.CLOUDSMITH_API_KEY }}
          PREFIX_API_KEY: ${{ secrets.PREFIX_API_KEY }}
          PUBLIC: ${{ vars.PUBLISH_PUBLIC == 'true' && 'yes' || '' }}
          QUETZ_API_KEY: ${{ secrets.QUETZ_API_KEY }}
        # Each job has run the consumer tests on its own platform.
        run: |
          toolkit publish packages --to "$TO" --channel "$CHANNEL" --no-consumers ${PUBLIC:+--public}

  build:
    needs: [supporting, publish-supporting]
    if: ${{ !failure() && !cancelled() }}
    uses: ./.github/workflows/conda-build.yml
    # It puts only the `secrets` of conda-forge.yml into a build's environment.
    secrets: inherit

  publish:
    needs: build
    if: ${{ !cancelled() && needs.build.result == 'success' && github.ref == 'refs/heads/main' }}
    runs-on: ubuntu-latest
    environment: publish
    steps:
      - uses: actions/checkout@v6
        with:
          sparse-checkout: .ci_support
          persist-credentials: false
      - *python
      - *toolkit
      # Older conda-smithy stores conda_pkgs_JOB, with a .zip in it. Newer conda-smithy stores a
      # bare FEEDSTOCK_conda_pkgs_JOB.tar.zst, which this action can fetch from v8 on.
      - uses: actions/download-artifact@v8
        with:
          pattern: "*conda_pkgs_*"
          path: archives
      # A job succeeds even if its artifact is lost, so count them.
      - name: Collect the packages
        run: |
          shopt -s globstar nullglob
          jobs=(.ci_support/*.yaml) collected=0
          for archive in archives/**/*.{zip,tar.zst}; do
            [[ -f $archive && $archive != *-broken.tar.zst ]] || continue
            temp_directory=$(mktemp -d)
            case $archive in
              *.zip) unzip -q "$archive" '*onednn*.conda' -d "$temp_directory" ;;
              *) tar --zstd -xf "$archive" -C "$temp_directory" ;;
            esac
            package_paths=("$temp_directory"/{,*/}{linux,osx,win}-*/*onednn*.conda)
            ((${#package_paths[@]})) || continue
            subdir=$(basename "${package_paths[0]%/*}")
            install -D -m 644 -t "packages/$subdir" "${package_paths[@]}"
            collected=$((collected + 1))
          done
          echo "$collected of ${#jobs[@]} jobs uploaded packages. If any did not, rerun all jobs."
          ((collected == ${#jobs[@]}))
      - *publish
