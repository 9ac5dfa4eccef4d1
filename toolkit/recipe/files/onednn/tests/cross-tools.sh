# Usage: source cross-tools.sh PLATFORM SPEC...
#
# Installs these packages for the build host's PLATFORM, and adds them to PATH. conda-build gives a test
# only the target platform's packages, which cannot run on the build host. If ONEDNN_TEST_TOOLS is set,
# it names an environment that already has the packages.
if [[ -z "${ONEDNN_TEST_TOOLS:-}" ]]; then
  ONEDNN_TEST_TOOLS="${PWD}/cross-tools"
  CONDA_SUBDIR="$1" "${CONDA_EXE:-conda}" create --yes --quiet --prefix "${ONEDNN_TEST_TOOLS}" \
    --override-channels --channel conda-forge "${@:2}" || return
fi
export PATH="${ONEDNN_TEST_TOOLS}/bin:${PATH}"
