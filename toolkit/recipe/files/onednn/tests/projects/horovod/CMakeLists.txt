# As Horovod builds on MXNet: probe for the directory, set MXNet's macro, put the directory on the
# system include path, and build a plug-in that an executable loads.
add_executable(load-plugin load.c)
target_link_libraries(load-plugin PRIVATE ${CMAKE_DL_LIBS})
find_library(library dnnl PATHS "${ONEDNN_LIB}" NO_DEFAULT_PATH REQUIRED)

foreach(root onednn mkldnn)
  if(IS_DIRECTORY "${ONEDNN_INCLUDE}/${root}" AND root IN_LIST ONEDNN_ROOTS)
    string(TOUPPER ${root} feature)
    set(plugin horovod-plugin-${root})
    add_library(${plugin} MODULE ../compute.cpp)
    set_target_properties(${plugin} PROPERTIES PREFIX "" SUFFIX .plugin WINDOWS_EXPORT_ALL_SYMBOLS ON)
    target_compile_definitions(${plugin} PRIVATE MXNET_USE_${feature}=1)
    target_include_directories(${plugin} SYSTEM PRIVATE "${ONEDNN_INCLUDE}/${root}")
    target_link_libraries(${plugin} PRIVATE "${library}")
  endif()
endforeach()
