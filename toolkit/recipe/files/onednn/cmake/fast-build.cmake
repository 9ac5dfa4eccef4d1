# On CMake's second run, replaces source files with the unity files that fast_build/main.py wrote.
# To disable this, set `fast_build` to OFF in the recipe.

if("$ENV{ONEDNN_QUICK}" AND MSVC)
  set(CMAKE_CXX_FLAGS_RELEASE "-DNDEBUG")
elseif("$ENV{ONEDNN_QUICK}")
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -DNDEBUG -Wno-cpp")
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  return()
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)  # the unity files are planned from these
file(WRITE "${PROJECT_BINARY_DIR}/fast-build-platform.txt" "${CMAKE_SYSTEM_NAME} ${CMAKE_SYSTEM_PROCESSOR}")
set(fast_build_scripts "${CMAKE_CURRENT_LIST_DIR}/../fast_build")

# The arguments after `options` are pairs: a target, and one of its files that `unit` replaces.
function(add_unity_source unit options target first_file)
  foreach(property COMPILE_DEFINITIONS COMPILE_FLAGS INCLUDE_DIRECTORIES COMPILE_OPTIONS)
    get_property(value SOURCE "${first_file}" TARGET_DIRECTORY ${target} PROPERTY ${property})
    set_property(SOURCE "${unit}" TARGET_DIRECTORY ${target} PROPERTY ${property} "${value}")
  endforeach()
  set_property(SOURCE "${unit}" TARGET_DIRECTORY ${target} APPEND PROPERTY COMPILE_OPTIONS
    ${options} -Wno-cpp -Wno-subobject-linkage)
  set(pairs ${target} "${first_file}" ${ARGN})
  while(pairs)
    list(POP_FRONT pairs member_target file)
    set_property(SOURCE "${file}" TARGET_DIRECTORY ${member_target} PROPERTY HEADER_FILE_ONLY ON)
  endwhile()
  set_property(TARGET ${target} APPEND PROPERTY SOURCES "${unit}")
  set_property(TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER "${FAST_BUILD_PYTHON}" -BIS
    "${fast_build_scripts}/compile.py" "${PROJECT_SOURCE_DIR}/src" "${CMAKE_CXX_COMPILER}"
    ${CMAKE_CXX_COMPILER_LAUNCHER})
endfunction()

function(use_unity_sources)
  include("${PROJECT_BINARY_DIR}/units.cmake")
  # The linker keeps the first copy of an inline function, so the most optimized objects go first.
  get_target_property(sources dnnl SOURCES)
  set(libraries ${sources})
  list(FILTER libraries INCLUDE REGEX "^\\$<TARGET_OBJECTS:")
  list(TRANSFORM sources REPLACE "^\\$<TARGET_OBJECTS:.*" "$<FILTER:\\0,EXCLUDE,/units/O[210g]-[^/]*$>")
  foreach(level 2 1 g 0)
    list(TRANSFORM libraries REPLACE ".+" "$<FILTER:\\0,INCLUDE,/units/O${level}-[^/]*$>" OUTPUT_VARIABLE level_objects)
    list(APPEND sources ${level_objects})
  endforeach()
  set_target_properties(dnnl PROPERTIES SOURCES "${sources}")
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")  # otherwise a class's functions span many pages
    target_link_options(dnnl PRIVATE LINKER:--sort-section=name)
  endif()
endfunction()

# Upstream defines its benchdnn target only together with all its tests, which require gtest.
# The target's name is part of its objects' paths, which the compile cache has stored.
function(add_benchdnn)
  file(GLOB_RECURSE files tests/benchdnn/*.cpp)
  # In early releases, this file contains only a thread pool, and compiles for no other runtime.
  if(EXISTS "${PROJECT_SOURCE_DIR}/tests/test_thread.cpp")
    file(STRINGS tests/test_thread.cpp supports_every_runtime REGEX thr_ctx_t)
    if(supports_every_runtime OR DNNL_CPU_RUNTIME STREQUAL "THREADPOOL")
      set(thread_pool tests/test_thread.cpp)
    endif()
  endif()
  if(NOT ONEDNN_BUILD_GRAPH)
    list(FILTER files EXCLUDE REGEX /benchdnn/graph/)
  endif()
  if(NOT files OR (FAST_BUILD_PYTHON AND NOT FAST_BUILD_SMOKE_TEST))
    return()
  endif()
  add_executable(proof_benchdnn ${files} ${thread_pool})
  set_property(TARGET proof_benchdnn PROPERTY EXCLUDE_FROM_ALL "$<NOT:$<BOOL:${FAST_BUILD_SMOKE_TEST}>>")
  target_include_directories(proof_benchdnn PRIVATE . src tests tests/benchdnn)
  target_compile_definitions(proof_benchdnn PRIVATE $<$<BOOL:${ONEDNN_BUILD_GRAPH}>:BUILD_GRAPH>)
  target_link_libraries(proof_benchdnn dnnl ${EXTRA_SHARED_LIBS} rt ${CMAKE_DL_LIBS})
  if(CMAKE_CROSSCOMPILING AND CMAKE_SYSTEM_NAME STREQUAL "Linux")  # the emulator finds no shared C++ runtime
    target_link_options(proof_benchdnn PRIVATE -static-libstdc++ -static-libgcc)
  endif()
endfunction()

cmake_language(DEFER CALL add_benchdnn)
if(FAST_BUILD_PYTHON)
  cmake_language(DEFER CALL use_unity_sources)
endif()
