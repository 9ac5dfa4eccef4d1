# As Paddle builds: no package search, only a fixed include directory and lib/libmkldnn.so.
foreach(root IN LISTS ONEDNN_ROOTS)
  add_library(imported-${root} UNKNOWN IMPORTED)
  set_target_properties(imported-${root} PROPERTIES
    IMPORTED_LOCATION "${ONEDNN_LINK_NAME}"
    INTERFACE_INCLUDE_DIRECTORIES "${${root}_DIRECTORY}")
  add_consumer(paddle ${root} cpp imported-${root})
endforeach()
