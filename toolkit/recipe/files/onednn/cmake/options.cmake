# Sets the `cmake_args` of spec.json. They pass through no shell, so they need no quoting.

file(READ "${CMAKE_CURRENT_LIST_DIR}/../spec.json" spec)
string(JSON count LENGTH "${spec}" cmake_args)
set(index 0)
while(index LESS count)
  string(JSON argument GET "${spec}" cmake_args ${index})
  math(EXPR index "${index} + 1")
  string(REGEX MATCH "^-D(ONEDNN_|DNNL_)?([A-Z0-9_]+)=(.*)$" _ "${argument}")
  set(name "${CMAKE_MATCH_2}")
  set(value "${CMAKE_MATCH_3}")
  if(name MATCHES "^CMAKE_.*_FLAGS$")
    string(APPEND ${name} " ${value}")
    continue()
  endif()
  # oneDNN ignores an option under the prefix that it does not declare, so look that prefix up.
  file(READ "${PROJECT_SOURCE_DIR}/cmake/options.cmake" declarations)
  if(NOT declarations MATCHES "(option|set)\\(((ONEDNN|DNNL)_${name})[ \n]")
    message(FATAL_ERROR "This release of oneDNN has no option for ${argument}")
  endif()
  set(${CMAKE_MATCH_2} "${value}" CACHE STRING "" FORCE)
  # The Graph API needs every primitive and, on a GPU, Intel's kernels. oneDNN fails without them.
  if((name STREQUAL "ENABLE_PRIMITIVE" AND NOT value STREQUAL "ALL") OR
     (name STREQUAL "GPU_VENDOR" AND DNNL_GPU_RUNTIME STREQUAL "SYCL" AND NOT value MATCHES "INTEL|NONE"))
    set(ONEDNN_BUILD_GRAPH OFF CACHE BOOL "")
  endif()
endwhile()
