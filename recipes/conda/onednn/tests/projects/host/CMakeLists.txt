# A user's project, which host_compiler.py builds with the system's compiler.
cmake_minimum_required(VERSION 3.21)
project(onednn_host_consumers CXX)

set(CMAKE_CXX_STANDARD 17)
set_source_files_properties(../main.c PROPERTIES LANGUAGE CXX)

find_package(DNNL CONFIG REQUIRED)
add_executable(with-cmake ../main.c ../compute.cpp)
target_link_libraries(with-cmake PRIVATE DNNL::dnnl)

find_package(PkgConfig REQUIRED)
set(ENV{PKG_CONFIG_PATH} "${ONEDNN_PKG_CONFIG}")
pkg_check_modules(module REQUIRED IMPORTED_TARGET NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH dnnl)
set_source_files_properties(../compute.c PROPERTIES LANGUAGE CXX)
add_executable(with-pkg-config ../main.c ../compute.c)
target_link_libraries(with-pkg-config PRIVATE PkgConfig::module)
