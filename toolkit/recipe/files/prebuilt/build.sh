#!/bin/bash
# Extracts the library and headers from conda-forge's onednn package. oneDNN is not compiled.
set -euo pipefail

echo "${ONEDNN_PREBUILT_SHA256}  onednn.package" | sha256sum --check
mkdir unpacked
cd unpacked
cmake -E tar xf ../onednn.package
for archive in *.tar.zst; do  # the older .tar.bz2 format has none
  [[ ! -e "${archive}" ]] || cmake -E tar xf "${archive}"
done
cp -a include lib "${PREFIX}"
mkdir -p "${PREFIX}/share/doc/dnnl"
cp info/licenses/{LICENSE,THIRD-PARTY-PROGRAMS} "${PREFIX}/share/doc/dnnl"
cp info/licenses/{LICENSE,THIRD-PARTY-PROGRAMS} ..
cd ..
rm -rf unpacked onednn.package  # or the builder copies them for each output

# Intel's and LLVM's runtimes have all of GNU's entry points, so only DT_NEEDED changes.
if [[ -n "${ONEDNN_OPENMP_SONAME#none}" && "${ONEDNN_OPENMP_SONAME}" != libgomp.so.1 ]]; then
  patchelf --replace-needed libgomp.so.1 "${ONEDNN_OPENMP_SONAME}" "$(realpath "${PREFIX}/lib/libdnnl.so")"
fi
python -B "${RECIPE_DIR}/cxx_compat.py" "${PREFIX}/lib/libdnnl.so"
cmake -DPREFIX="${PREFIX}" -P "${RECIPE_DIR}/cmake/include-roots.cmake"
cmake -DPREFIX="${PREFIX}" -P "${RECIPE_DIR}/cmake/link-flags.cmake"
python -B "${RECIPE_DIR}/write_metadata.py"
