# Runs after oneDNN's project() call, and configures the variant named by $ONEDNN_VARIANT.

file(READ "${CMAKE_CURRENT_LIST_DIR}/../tests/facts.json" all_variants)
string(JSON variant_metadata GET "${all_variants}" "$ENV{ONEDNN_VARIANT}")
foreach(key cpu_runtime openmp_family blas_vendor blas_defines link apis)
  string(JSON variant_${key} GET "${variant_metadata}" ${key})
endforeach()

set(DNNL_CPU_RUNTIME "${variant_cpu_runtime}" CACHE STRING "")
set(DNNL_GPU_RUNTIME NONE CACHE STRING "")
set(DNNL_BUILD_TESTS OFF CACHE BOOL "")
set(DNNL_BUILD_EXAMPLES OFF CACHE BOOL "")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(ppc|powerpc)")
  set(DNNL_ARCH_OPT_FLAGS "" CACHE STRING "")  # upstream's default there is -mcpu=native
elseif(variant_apis MATCHES ukernel)
  # Until it moved to this directory, the API supported only x86-64. On Arm, the option would only make
  # the headers declare functions that the library does not define.
  if(EXISTS "${PROJECT_SOURCE_DIR}/src/cpu/ukernel" OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)")
    set(DNNL_EXPERIMENTAL_UKERNEL ON CACHE BOOL "")
  endif()
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  set(DNNL_ARCH_OPT_FLAGS "-mcpu=generic" CACHE STRING "")  # older releases have -mcpu=native
endif()
if(PROJECT_VERSION MATCHES "^3\\.[01]\\." AND NOT MSVC)  # they rely on <string> to include it
  string(APPEND CMAKE_CXX_FLAGS " -include cstdint")
endif()
# Otherwise the library would embed the commit hash of any repository that contains the build directory.
set(CMAKE_DISABLE_FIND_PACKAGE_Git ON)
set(CMAKE_DISABLE_FIND_PACKAGE_Python ON)  # slow, and for the documentation only
set(ENV{TBBROOT} "${CMAKE_INSTALL_PREFIX}")

# These come last on the link line, yet before the -lgomp that gcc adds, which --as-needed then
# drops. They stay out of the exported CMake target, so find_package(dnnl) needs no BLAS.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -Wl,--no-as-needed ${variant_link} -Wl,--as-needed")
  # A static, hidden C++ runtime: the same binary can then go into a manylinux wheel.
  string(APPEND CMAKE_SHARED_LINKER_FLAGS " -static-libstdc++ -Wl,--exclude-libs,ALL -Wl,--no-undefined"
    " -Wl,--version-script=${CMAKE_CURRENT_LIST_DIR}/hide-std.map")
elseif(MSVC)
  # /openmp:llvm calls LLVM's entry points. conda's import library, named here, resolves them to
  # libomp.dll, which MKL uses too, and not to Visual Studio's private copy.
  if(variant_openmp_family STREQUAL "llvm")
    set(OpenMP_RUNTIME_MSVC llvm)
    file(TO_CMAKE_PATH "${CMAKE_INSTALL_PREFIX}/lib/libomp.lib" import_library)
    string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " \"${import_library}\"")
  endif()
else()
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " ${variant_link}")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/options.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/blas.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/jobs.cmake")
if("$ENV{ONEDNN_FAST_BUILD}" OR "$ENV{ONEDNN_QUICK}")
  include("${CMAKE_CURRENT_LIST_DIR}/fast-build.cmake")
endif()
