# Upstream's benchdnn and CPU examples, built separately against an installed oneDNN.
# They have no RPATH, so LD_LIBRARY_PATH selects the library.
cmake_minimum_required(VERSION 3.21)
project(upstream C CXX)

find_package(dnnl CONFIG REQUIRED)
find_package(OpenMP REQUIRED)
set(CMAKE_CXX_STANDARD 11)
set(CMAKE_SKIP_RPATH ON)
add_compile_options(-w -DNDEBUG)
add_link_options(-Wl,--enable-new-dtags -Wl,--allow-shlib-undefined)
link_libraries(DNNL::dnnl OpenMP::OpenMP_CXX m rt ${CMAKE_DL_LIBS})

file(GLOB_RECURSE sources "${SOURCE}/tests/benchdnn/*.cpp")
file(STRINGS "${SOURCE}/tests/test_thread.cpp" supports_every_runtime REGEX thr_ctx_t)
if(supports_every_runtime)
  set(thread_pool "${SOURCE}/tests/test_thread.cpp")
endif()
add_executable(benchdnn ${sources} ${thread_pool})
target_compile_options(benchdnn PRIVATE -O1)
target_compile_definitions(benchdnn PRIVATE BUILD_GRAPH DNNL_ENABLE_MAX_CPU_ISA DNNL_ENABLE_CPU_ISA_HINTS)
target_include_directories(benchdnn PRIVATE "${SOURCE}" "${SOURCE}/src" "${SOURCE}/tests" "${SOURCE}/tests/benchdnn")
if(CMAKE_CROSSCOMPILING)
  # Under an emulator a call is slow, and matmul's reference makes several for each product.
  set(inlined matmul/ref_matmul.cpp dnnl_memory.cpp utils/dnnl_query.cpp)
  list(TRANSFORM inlined PREPEND "${SOURCE}/tests/benchdnn/")
  list(APPEND inlined inline_query.cpp)
  target_sources(benchdnn PRIVATE inline_query.cpp)
  set_source_files_properties("${SOURCE}/tests/benchdnn/utils/dnnl_query.cpp"
    PROPERTIES COMPILE_DEFINITIONS dnnl_memory_desc_query=inline_query)
  set(flags -O3 -flto -fno-jump-tables -finline-limit=4000
    --param=inline-unit-growth=1000 --param=large-function-growth=1000)
  set_source_files_properties(${inlined} PROPERTIES COMPILE_OPTIONS "${flags}")
  target_link_options(benchdnn PRIVATE ${flags})
endif()

add_custom_target(examples)
file(GLOB_RECURSE examples RELATIVE "${SOURCE}/examples" "${SOURCE}/examples/*.c" "${SOURCE}/examples/*.cpp")
list(FILTER examples EXCLUDE REGEX "gpu_|sycl_|cross_engine|_coo|_csr|weights_compression")  # GPU or sparse
foreach(example IN LISTS examples)
  string(MAKE_C_IDENTIFIER "example-${example}" name)
  add_executable(${name} EXCLUDE_FROM_ALL "${SOURCE}/examples/${example}")
  target_include_directories(${name} PRIVATE "${SOURCE}/examples")
  add_dependencies(examples ${name})
endforeach()
