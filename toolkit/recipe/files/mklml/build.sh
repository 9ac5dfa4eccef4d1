#!/bin/bash
set -euo pipefail

library="libmklml_${MKLML_FLAVOR}.so"
runtime="lib${MKLML_RUNTIME}.so"
mkl="${BUILD_PREFIX}"
read -r -a symbols <<<"$(grep -v '^#' "${RECIPE_DIR}/symbols.txt" | tr '\n' ' ')"
echo "{ global: ${symbols[*]/%/;} local: *; };" >exports.map

# The builder would shorten an absolute RPATH in place, so the library's layout would depend on the
# length of the build directory's path. gcc's built-in specs, unlike conda's, add no RPATH.
"${CC}" -dumpspecs >builtin.specs
LDFLAGS="$(sed -E 's/-Wl,-rpath,[^ ]+//g' <<<"${LDFLAGS}") -specs=builtin.specs -Wl,-rpath,\$ORIGIN"

# shellcheck disable=SC2086
${CC} ${CFLAGS} ${LDFLAGS} -shared -I"${mkl}/include" "${RECIPE_DIR}/compat_2019.c" \
  -o "${PREFIX}/lib/${library}" -Wl,-soname,"${library}" -Wl,--version-script=exports.map \
  -Wl,-z,defs,-z,noexecstack,--strip-all "${symbols[@]/#/-u}" \
  -Wl,--start-group "${mkl}"/lib/libmkl_{intel_lp64,"${MKLML_FLAVOR}"_thread,core}.a -Wl,--end-group \
  -l"${MKLML_RUNTIME}" -lpthread -lm -ldl

# The layout of the 2019 archive, for MKLROOT. Its headers do not conflict with mkl-include's.
root="${PREFIX}/opt/mklml"
mkdir -p "${root}/include" "${root}/lib"
cp "${mkl}"/include/{mkl*.h,i_malloc.h} "${root}/include"
ln -s "../../../lib/${library}" "${root}/lib/${library}"
[[ "${MKLML_RUNTIME}" == gomp ]] && runtime="${runtime}.1"
ln -s "../../../lib/${runtime}" "${root}/lib/${runtime}"

# Intel's license must ship with the library, and mkl-static has it only in its metadata.
package_directory="$(sed -n 's/.*"extracted_package_dir": *"\([^"]*\)".*/\1/p' "${mkl}"/conda-meta/mkl-static-*.json)"
find "${package_directory}/info/licenses" -type f -exec cp {} . \;
mkdir -p "${PREFIX}/share/doc/mklml"
cp license.txt tpp.txt "${PREFIX}/share/doc/mklml"
python -B "${RECIPE_DIR}/sbom.py" "${LICENSE_ID}" mkl-static
