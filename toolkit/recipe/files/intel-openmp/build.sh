#!/bin/bash
set -euo pipefail

# The builders disable pip's index. The pinned hash makes it safe to download from any index or mirror.
unset PIP_NO_INDEX
echo "intel-openmp==${PKG_VERSION} --hash=sha256:${WHEEL_SHA256}" >requirements.txt
python -m pip download --quiet --no-deps --require-hashes --only-binary=:all: \
  --platform manylinux_2_28_x86_64 -r requirements.txt

# Extract only the runtime. The rest of the wheel supports GPU offloading and debugging.
mkdir -p "${PREFIX}/lib" "${PREFIX}/share/doc/intel-openmp"
unzip -q -j intel_openmp-*.whl '*/lib/libiomp5.so' '*/LICENSE.txt' '*/third-party-programs.txt' '*/redist.txt'
install -m 755 libiomp5.so "${PREFIX}/lib"
cp LICENSE.txt third-party-programs.txt redist.txt "${PREFIX}/share/doc/intel-openmp"
python -B "${RECIPE_DIR}/sbom.py" "${LICENSE_ID}" "intel-openmp=${WHEEL_SHA256}"
