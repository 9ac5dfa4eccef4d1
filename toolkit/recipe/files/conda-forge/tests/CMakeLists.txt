# Builds consumer.cpp on each include root, as found by CMake, by pkg-config and by fixed paths.
cmake_minimum_required(VERSION 3.21)
unset(ENV{CXXFLAGS})  # they add $PREFIX/include, which would hide a broken root
set(CMAKE_BUILD_TYPE None)
project(consumers CXX)
set(CMAKE_CXX_STANDARD 17)
enable_testing()

function(add_consumer method root library)
  add_executable(${method}-${root} consumer.cpp)
  target_link_libraries(${method}-${root} ${library} ${CMAKE_DL_LIBS})
  target_compile_definitions(${method}-${root} PRIVATE ROOT_${root} RUNTIME="${RUNTIME}" CPU_RUNTIME=DNNL_RUNTIME_${CPU_RUNTIME})
  add_test(${method}-${root} ${method}-${root})
endfunction()

get_filename_component(CMAKE_PREFIX_PATH ../../.. ABSOLUTE)  # this directory is share/onednn/tests
find_package(PkgConfig REQUIRED)
foreach(root dnnl onednn mkldnn)
  find_package(${root} CONFIG REQUIRED)
  string(TOUPPER ${root} namespace)
  add_consumer(cmake ${root} ${namespace}::${root})
  pkg_check_modules(${root}_pc REQUIRED IMPORTED_TARGET ${root})
  add_consumer(pkgconfig ${root} PkgConfig::${root}_pc)
endforeach()
find_library(old_name mkldnn REQUIRED)
add_consumer(paths mkldnn "${old_name}")
target_include_directories(paths-mkldnn PRIVATE "${CMAKE_PREFIX_PATH}/include/mkldnn")
