# Finds the header-only dependencies: in LCE_HEADERS_DIR, or else through lce-build's provisioner.

include("${CMAKE_CURRENT_LIST_DIR}/LceProvision.cmake")

function(lce_find_headers result)
  set(folder "${LCE_HEADERS_DIR}")
  if(NOT folder)
    lce_provision(headers "LCE_HEADERS_DIR to a folder that holds flatbuffers/ and hwy/" folder)
  endif()
  set(needed flatbuffers/flatbuffers.h hwy/highway.h)
  if(LCE_BUILD_TESTS)
    list(APPEND needed doctest/doctest.h)
  endif()
  foreach(header IN LISTS needed)
    if(NOT EXISTS "${folder}/${header}")
      message(FATAL_ERROR "${folder} holds no ${header}. Correct LCE_HEADERS_DIR, or set it to "
                          "nothing to use the pinned headers.")
    endif()
  endforeach()
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()
