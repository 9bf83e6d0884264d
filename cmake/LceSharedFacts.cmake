# Reads the facts that are stated once, for both Bazel and CMake.

include("${CMAKE_CURRENT_LIST_DIR}/../build_tools/lce_build/toolchains/cmake/bzl.cmake")

# The numeric part of LCE_VERSION, since CMake takes no suffix such as ".dev1".
function(lce_read_version header result)
  lce_read_file("${header}" text)
  if(NOT text MATCHES "#define LCE_VERSION \"([0-9]+(\\.[0-9]+)*)")
    message(FATAL_ERROR "${header} needs a line such as: #define LCE_VERSION \"1.2.3\"")
  endif()
  set(${result} "${CMAKE_MATCH_1}" PARENT_SCOPE)
endfunction()

# The names of the functions that `header` marks with LCE_API.
function(lce_read_api header result)
  lce_read_file("${header}" text)
  string(REGEX MATCHALL "\nLCE_API [^(]*\\(" names "${text}")
  list(TRANSFORM names REPLACE ".*[ *\n](lce_[a-z0-9_]+)\\($" "\\1")
  set(${result} "${names}" PARENT_SCOPE)
endfunction()
