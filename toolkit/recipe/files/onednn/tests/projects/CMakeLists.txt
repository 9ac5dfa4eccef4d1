# Consumers of an installed oneDNN. run.py sets the ONEDNN_* variables.
# A root is named dnnl (upstream's layout), onednn or mkldnn, like its CMake and pkg-config files.
cmake_minimum_required(VERSION 3.21)
project(onednn_consumers C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_BUILD_RPATH "${ONEDNN_LIB}" ${COMPILER_RUNTIME})  # the second is set for a cross compiler
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # The library may need a newer glibc than the compiler's sysroot has.
  add_link_options(-Wl,--allow-shlib-undefined -Wl,--as-needed)
endif()

set(dnnl_DIRECTORY "${ONEDNN_INCLUDE}")
set(onednn_DIRECTORY "${ONEDNN_INCLUDE}/onednn")
set(mkldnn_DIRECTORY "${ONEDNN_INCLUDE}/mkldnn")

# Adds an executable that checks a matmul and a convolution. Under include/mkldnn it uses the old names.
function(add_consumer style root language library)
  set(name ${style}-${language}-${root})
  add_executable(${name} "${PROJECT_SOURCE_DIR}/main.c" "${PROJECT_SOURCE_DIR}/compute.${language}")
  target_link_libraries(${name} PRIVATE ${library})
  if(root STREQUAL "mkldnn")
    target_compile_definitions(${name} PRIVATE MXNET_USE_MKLDNN=1)
  endif()
endfunction()

foreach(directory IN LISTS ONEDNN_PROJECTS)
  add_subdirectory(${directory})
endforeach()
