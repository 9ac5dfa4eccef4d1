# Each public header compiles alone, with its root as the only include path.
foreach(root IN LISTS ONEDNN_ROOTS)
  set(directory "${${root}_DIRECTORY}")
  file(GLOB headers RELATIVE "${directory}"
    "${directory}/dnnl*.h*" "${directory}/mkldnn*.h*" "${directory}/oneapi/dnnl/*.h*")
  list(FILTER headers INCLUDE REGEX "\\.h(pp)?$")
  list(FILTER headers EXCLUDE REGEX "_(ocl|sycl|ze|l0)[._]")  # these need a GPU runtime's headers
  if(NOT ONEDNN_CPU_RUNTIME STREQUAL "THREADPOOL")
    list(FILTER headers EXCLUDE REGEX "_threadpool")
  endif()
  add_library(headers-${root} OBJECT)
  target_include_directories(headers-${root} PRIVATE "${directory}")
  foreach(header IN LISTS headers)
    string(REGEX REPLACE "^(.*\\.h(pp)?)$" "${root}/\\1.c" source "${header}")
    string(REPLACE .hpp.c .hpp.cpp source "${source}")
    file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/${source}" "#include <${header}>\n")
    target_sources(headers-${root} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${source}")
  endforeach()
endforeach()
