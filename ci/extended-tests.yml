# Runs the extended test tier every week, and on demand before a release. Copy it to this
# repository's .github/workflows/.
name: Extended tests

on:
  schedule:
    - cron: "43 2 * * 0"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        # Together the two jobs run the complete tier.
        args:
          - tests/extended/arm
          - tests/extended --ignore=tests/extended/arm
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install the tools whose tests would otherwise be skipped
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends llvm wine wine64
      - name: Run the tests
        run: ci/test --durations=20 ${{ matrix.args }}
