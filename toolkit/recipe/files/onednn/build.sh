#!/bin/bash
set -euo pipefail

# The recipe has this script if the builder cannot apply its patches.
[[ ! -f "${RECIPE_DIR}/git-apply/apply.cmake" ]] || cmake -P "${RECIPE_DIR}/git-apply/apply.cmake"

# Paths that change from build to build would defeat a compile cache and end up in the binary.
# They are unnecessary: CMake adds the required include paths, and there is no debug information.
strip_path_flags() { sed -E 's/ ?(-isystem |-fdebug-prefix-map=|-Wl,-rpath,)[^ ]+//g' <<<"$1"; }
CFLAGS="$(strip_path_flags "${CFLAGS}") -ffile-prefix-map=${SRC_DIR}=.."
CXXFLAGS="$(strip_path_flags "${CXXFLAGS}") -ffile-prefix-map=${SRC_DIR}=.."
if [[ "${target_platform}" == osx-* ]]; then  # omp.h is in the host prefix, not the compiler's
  CFLAGS="${CFLAGS} -isystem ${PREFIX}/include"
  CXXFLAGS="${CXXFLAGS} -isystem ${PREFIX}/include"
fi
unset CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH  # mkl-devel sets these
if [[ "${target_platform}" == linux-ppc64le ]]; then
  CFLAGS="${CFLAGS//-fno-plt/}"
  CXXFLAGS="${CXXFLAGS//-fno-plt/}"
fi
if [[ "${target_platform}" == linux-* ]]; then
  # The builder would shorten a longer RPATH in place. gcc's built-in specs, unlike conda's, add none.
  "${CC}" -dumpspecs >builtin.specs
  LDFLAGS="$(strip_path_flags "${LDFLAGS}") -specs=${SRC_DIR}/builtin.specs -Wl,-rpath,'\$ORIGIN'"
  CMAKE_ARGS="${CMAKE_ARGS} -DCMAKE_SKIP_RPATH=ON"
fi

# For CMAKE_CXX_COMPILER_LAUNCHER=ccache. The compiler and the system headers are identified by
# their packages, not by their paths, so that builders and hosts can share objects.
toolchain="$(basename -a "${BUILD_PREFIX}"/conda-meta/* "${PREFIX}"/conda-meta/* |
  grep -E '^(gcc|gxx|clang|binutils|sysroot|kernel-headers|lib(gcc|stdcxx|cxx)-devel|tbb-devel)' |
  LC_ALL=C sort -u | tr '\n' ' ')"
export CCACHE_COMPILERCHECK="string:${toolchain}"
export CCACHE_SLOPPINESS=system_headers,include_file_mtime,include_file_ctime,locale
export CCACHE_BASEDIR="${SRC_DIR%/*}"

run_fast_build() { python -B "${RECIPE_DIR}/fast_build/main.py" "$1" conda-build; }
run_fast_build hash-source
# Releases before 3.7 ask for CMake 2.8.12, which CMake 4 rejects without a minimum policy version.
# shellcheck disable=SC2086
cmake -S . -B conda-build -G Ninja ${CMAKE_ARGS} -DCMAKE_POLICY_VERSION_MINIMUM=3.5 \
  -DCMAKE_PROJECT_oneDNN_INCLUDE="${RECIPE_DIR}/cmake/variant.cmake"
run_fast_build plan-units
cmake --build conda-build --parallel "${CPU_COUNT}"
run_fast_build smoke-test
cmake --install conda-build --strip
cmake -DPREFIX="${PREFIX}" -P "${RECIPE_DIR}/cmake/include-roots.cmake"
cmake -DPREFIX="${PREFIX}" -P "${RECIPE_DIR}/cmake/link-flags.cmake"
python -B "${RECIPE_DIR}/write_metadata.py" conda-build
rm -rf conda-build doc examples scripts src tests  # or the builder copies them for each output
