# cmake -DPREFIX=... -P include-roots.cmake, after oneDNN is installed.
#
# Adds include/onednn and include/mkldnn, each self-contained, with a CMake package and a
# pkg-config file for each root. The mkldnn names are for source code only: there is no
# libmkldnn.so.0 or .so.1, since an executable built with the old headers would link and then crash.
cmake_minimum_required(VERSION 3.21)
file(TO_CMAKE_PATH "${PREFIX}" PREFIX)
set(include "${PREFIX}/include")

# With the Graph API off, upstream still installs some of its headers, which then cannot compile.
file(GLOB graph_headers "${include}/oneapi/dnnl/dnnl_graph*")
if(graph_headers AND NOT EXISTS "${include}/oneapi/dnnl/dnnl_graph.h")
  file(REMOVE ${graph_headers})
endif()

file(GLOB forwarders "${include}/dnnl*.h" "${include}/dnnl*.hpp")
foreach(root onednn mkldnn)
  file(COPY ${forwarders} DESTINATION "${include}/${root}")
  file(COPY "${include}/oneapi/dnnl" DESTINATION "${include}/${root}/oneapi")
endforeach()

# A macro for each name in the installed C headers, and one for the namespace: an alias would
# break code that reopens `namespace mkldnn`.
file(GLOB c_headers "${include}/oneapi/dnnl/*.h")
set(names dnnl)
set(optional_macros "")  # macros that may be undefined, as their old names must then be
foreach(header IN LISTS c_headers)
  file(READ "${header}" text)
  string(REGEX REPLACE "//[^\n]*|#ifndef DNNL_[A-Z_]+_H\n#define DNNL_[A-Z_]+_H\n" "" text "${text}")
  string(REGEX MATCHALL "[A-Za-z0-9_]*(dnnl|DNNL)_[A-Za-z0-9_]+" matches "${text}")
  list(APPEND names ${matches})
  string(REGEX MATCHALL "(ifn?def|undef|defined)[ (]+DNNL_[A-Z0-9_]+" matches "${text}")
  list(TRANSFORM matches REPLACE "^.*[ (]" "")
  list(APPEND optional_macros ${matches})
endforeach()
list(FILTER names INCLUDE REGEX "^(const_dnnl|dnnl|DNNL)")
list(FILTER names EXCLUDE REGEX "_H$")
list(REMOVE_DUPLICATES names)
list(SORT names)
set(macros "#include \"dnnl_config.h\"\n\n")
foreach(name IN LISTS names)
  string(REPLACE dnnl mkldnn old "${name}")
  string(REPLACE DNNL MKLDNN old "${old}")
  if(name IN_LIST optional_macros)
    string(APPEND macros "#ifdef ${name}\n#define ${old} ${name}\n#endif\n")
  else()
    string(APPEND macros "#define ${old} ${name}\n")
  endif()
endforeach()

# `build --like` compares these headers across recipe revisions, so their text must not change.
function(write_header name body)
  string(MAKE_C_IDENTIFIER "${name}" guard)
  string(TOUPPER "${guard}" guard)
  file(WRITE "${include}/mkldnn/${name}"
    "/* Generated from the oneDNN headers beside it: the old names, for source code only. */\n"
    "#ifndef ${guard}\n#define ${guard}\n\n${body}\n#endif\n")
endfunction()

write_header(mkldnn_dnnl_mangling.h "${macros}")
foreach(suffix .h .hpp _config.h _debug.h _types.h _version.h)
  write_header(mkldnn${suffix} "#include \"dnnl${suffix}\"\n#include \"mkldnn_dnnl_mangling.h\"\n")
endforeach()

if(CMAKE_HOST_WIN32)
  file(COPY_FILE "${PREFIX}/lib/dnnl.lib" "${PREFIX}/lib/mkldnn.lib")
else()
  set(extension "$ENV{SHLIB_EXT}")
  file(CREATE_LINK libdnnl${extension} "${PREFIX}/lib/libmkldnn${extension}" SYMBOLIC)
endif()

file(STRINGS "${include}/oneapi/dnnl/dnnl_version.h" version REGEX "define DNNL_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM version REPLACE "[^0-9]" "")
list(JOIN version . version)
foreach(name dnnl onednn mkldnn)
  set(root include)
  if(NOT name STREQUAL dnnl)
    set(root include/${name})
    string(TOUPPER ${name} NAME)
    set(package "${PREFIX}/lib/cmake/${name}/${name}")
    configure_file("${CMAKE_CURRENT_LIST_DIR}/config.cmake.in" "${package}-config.cmake" @ONLY)
    file(COPY_FILE "${PREFIX}/lib/cmake/dnnl/dnnl-config-version.cmake" "${package}-config-version.cmake")
  endif()
  configure_file("${CMAKE_CURRENT_LIST_DIR}/pkg-config.pc.in" "${PREFIX}/lib/pkgconfig/${name}.pc" @ONLY)
endforeach()

# The post-build tests are installed, so that both builders package them identically and users can run them.
# Unlike file(COPY), copy_directory follows symbolic links.
set(tests "${PREFIX}/share/onednn/tests")
execute_process(COMMAND_ERROR_IS_FATAL ANY
  COMMAND "${CMAKE_COMMAND}" -E copy_directory "${CMAKE_CURRENT_LIST_DIR}/../tests" "${tests}")
file(REMOVE_RECURSE "${tests}/__pycache__")
set(readable OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
file(CHMOD_RECURSE "${tests}" FILE_PERMISSIONS ${readable}
  DIRECTORY_PERMISSIONS ${readable} OWNER_EXECUTE GROUP_EXECUTE WORLD_EXECUTE)
