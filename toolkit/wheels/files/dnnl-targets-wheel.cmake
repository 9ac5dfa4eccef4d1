# Points DNNL::dnnl at the variant that onednn_kit.load() would select in a new process.
# ONEDNN_KIT_VARIANT, as a CMake or an environment variable, names a runtime, a BLAS or both.
function(_onednn_kit_select_variant)
  get_filename_component(site_packages "${CMAKE_CURRENT_LIST_DIR}/../../../.." ABSOLUTE)
  set(request "$ENV{ONEDNN_KIT_VARIANT}")
  if(DEFINED ONEDNN_KIT_VARIANT)
    set(request "${ONEDNN_KIT_VARIANT}")
  endif()
  string(TOLOWER "${request}" tokens)
  string(REGEX MATCHALL "[^ \t\r\n,_-]+" tokens "${tokens}")
@ALIASES@
  # Each pair is a variant, and a prerequisite variant that must be installed too.
  foreach(pair @ORDER@)
    string(REPLACE ":" ";" pair "${pair}")
    list(GET pair 0 variant)
    list(GET pair 1 prerequisite)
    string(REPLACE "_" ";" variant_tokens "${variant}")
    set(unmatched_tokens ${tokens} ${variant_tokens})
    list(REMOVE_ITEM unmatched_tokens ${variant_tokens})
    set(library "${site_packages}/onednn_kit_${variant}/lib/@LIBRARY@")
    if("${unmatched_tokens}" STREQUAL "" AND EXISTS "${library}"
        AND EXISTS "${site_packages}/onednn_kit_${prerequisite}/kit.json")
      set_property(TARGET DNNL::dnnl APPEND PROPERTY IMPORTED_CONFIGURATIONS RELEASE)
      set_target_properties(DNNL::dnnl PROPERTIES
        IMPORTED_LOCATION_RELEASE "${library}" IMPORTED_SONAME_RELEASE @LIBRARY@)
      return()
    endif()
  endforeach()
  message(FATAL_ERROR
    "No oneDNN library in ${site_packages} matches ONEDNN_KIT_VARIANT='${request}'. "
    "Install an extra with a library in addition to devel, such as \"@EXAMPLE@\".")
endfunction()
_onednn_kit_select_variant()
