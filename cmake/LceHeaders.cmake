# Finds the header-only dependencies: in LCE_HEADERS_DIR, or else through lce-build's provisioner.

function(_lce_provision_headers result)
  set(remedy "Or set LCE_HEADERS_DIR to a folder that holds flatbuffers/ and hwy/.")
  find_package(Python 3.10 QUIET COMPONENTS Interpreter)
  if(NOT Python_FOUND)
    message(FATAL_ERROR "Install Python 3.10 or newer, to fetch the pinned headers. ${remedy}")
  endif()
  if(SKBUILD)
    # pip has already installed what the provisioner imports.
    set(arguments -m lce_build.toolchains "${PROJECT_SOURCE_DIR}" headers)
  else()
    set(arguments "${PROJECT_SOURCE_DIR}/bootstrap.py" -s provision -- headers)
  endif()
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -B ${arguments}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/build_tools"
    RESULT_VARIABLE exit_code
    OUTPUT_VARIABLE folder
    OUTPUT_STRIP_TRAILING_WHITESPACE
    ENCODING UTF-8)
  if(NOT exit_code EQUAL 0)
    message(FATAL_ERROR "Cannot install the pinned headers; fix the cause given above. ${remedy}")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
               "${PROJECT_SOURCE_DIR}/toolchains/lock.json")
  file(TO_CMAKE_PATH "${folder}" folder)
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

function(lce_find_headers result)
  set(folder "${LCE_HEADERS_DIR}")
  if(NOT folder)
    _lce_provision_headers(folder)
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
