# Enables oneDNN's BLAS code paths.
#
# Upstream's DNNL_BLAS_VENDOR does not support MKLML, links MKL as libmkl_rt, exports a BLAS::BLAS
# target that consumers cannot find, and changes every file's flags. Here its macros go into the one
# header that reads them, so files that never include it compile to the same object in every variant.

set(blas_headers "${PROJECT_BINARY_DIR}/blas-include")
file(MAKE_DIRECTORY "${blas_headers}")
include_directories("${blas_headers}")
if(variant_blas_vendor STREQUAL "NONE")
  return()
endif()

file(GLOB headers
  "${CMAKE_INSTALL_PREFIX}/include/cblas*.h"
  "${CMAKE_INSTALL_PREFIX}/include/mkl_*.h"
  "${CMAKE_INSTALL_PREFIX}/opt/mklml/include/mkl_*.h")
file(COPY ${headers} DESTINATION "${blas_headers}")

# Only netlib's libcblas has a header. The others are links to a BLAS with a soname of its own, which
# would tie the library to that BLAS. So it is linked to a stub library with the common soname.
if(variant_blas_vendor STREQUAL "ANY" AND NOT headers AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  file(COPY_FILE "${CMAKE_CURRENT_LIST_DIR}/cblas.h" "${blas_headers}/cblas.h" ONLY_IF_DIFFERENT)
  set(stub_directory "${PROJECT_BINARY_DIR}/empty-cblas")
  file(WRITE "${stub_directory}/names.c" "void cblas_saxpy(void) {}\nvoid cblas_sgemm(void) {}\n")
  execute_process(WORKING_DIRECTORY "${stub_directory}" COMMAND_ERROR_IS_FATAL ANY
    COMMAND "${CMAKE_C_COMPILER}" -shared -nostdlib -Wl,-soname,libcblas.so.3 names.c -o libcblas.so)
  string(REPLACE -lcblas "${stub_directory}/libcblas.so" CMAKE_CXX_STANDARD_LIBRARIES "${CMAKE_CXX_STANDARD_LIBRARIES}")
endif()

function(edit_source name old new)
  file(READ "${PROJECT_SOURCE_DIR}/${name}" text)
  string(FIND "${text}" "${new}" new_offset)
  string(FIND "${text}" "${old}" old_offset)
  if(old_offset LESS 0)
    message(FATAL_ERROR "Cannot enable BLAS: this release's ${name} does not contain '${old}'")
  elseif(new_offset LESS 0)
    string(REPLACE "${old}" "${new}" text "${text}")
    file(WRITE "${PROJECT_SOURCE_DIR}/${name}" "${text}")
  endif()
endfunction()

set(guard "#define CPU_GEMM_OS_BLAS_HPP")
string(REGEX REPLACE "([A-Z_]+) ?" "\n#define \\1" defines "${variant_blas_defines}")
edit_source(src/cpu/gemm/os_blas.hpp "${guard}" "${guard}${defines}")

# MKL shares oneDNN's OpenMP runtime, and stays on one thread inside a parallel region. A switchable
# CBLAS may have a thread pool of its own, which every oneDNN thread would start at once; so inside
# a parallel region oneDNN uses its own gemm.
if(variant_blas_vendor STREQUAL "ANY")
  set(condition "!force_jit_nocopy_gemm && utils::one_of(*transa")
  edit_source(src/cpu/gemm/gemm.cpp "${condition}" "!dnnl_in_parallel() && ${condition}")
endif()
