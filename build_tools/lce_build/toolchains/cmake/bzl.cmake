# Reads plain literals from a .bzl file, so that Bazel and CMake share one statement of them.

function(lce_read_file file result)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  file(READ "${file}" text)
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# The strings of `name = ["a", "b"]` in a .bzl file.
function(lce_read_list file name result)
  lce_read_file("${file}" text)
  string(REGEX REPLACE "#[^\n]*" "" text "${text}")
  if(NOT text MATCHES "(^|[^A-Za-z0-9_])${name} *= *\\[([^]]*)\\]")
    message(FATAL_ERROR "${file} needs a plain list of quoted strings named ${name}.")
  endif()
  string(REGEX MATCHALL "\"[^\"]+\"" items "${CMAKE_MATCH_2}")
  string(REPLACE "\"" "" items "${items}")
  set(${result} "${items}" PARENT_SCOPE)
endfunction()

# The string under `key` for one of the TARGETS in targets.bzl, or nothing if it has no such key.
function(lce_read_target_fact file target key result)
  lce_read_file("${file}" text)
  if(NOT text MATCHES "\"${target}\": *{([^}]*)}")
    message(FATAL_ERROR "${file} has no target named ${target}. Add it to TARGETS.")
  endif()
  string(REGEX MATCH "\"${key}\": *\"([^\"]*)\"" _ "${CMAKE_MATCH_1}")
  set(${result} "${CMAKE_MATCH_1}" PARENT_SCOPE)
endfunction()
