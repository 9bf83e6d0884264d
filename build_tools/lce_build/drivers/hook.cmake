# Puts lce-build's launcher before every compile and link, once the project has had its own say.
# RULE_LAUNCH_* is the outermost of CMake's hooks, so ccache and other launchers run inside it.
include_guard(GLOBAL)

function(_lce_build_wrap target folder property)
  # The target's value hides the folder's, which hides those above it and the global one.
  get_property(own TARGET ${target} PROPERTY ${property})
  while(NOT own AND folder)
    get_property(own DIRECTORY "${folder}" PROPERTY ${property})
    get_property(folder DIRECTORY "${folder}" PROPERTY PARENT_DIRECTORY)
  endwhile()
  if(NOT own)
    get_property(own GLOBAL PROPERTY ${property})
  endif()
  set(launch "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/launch")
  if(CMAKE_GENERATOR MATCHES "Ninja" OR property MATCHES "COMPILE$")  # Make links without a shell.
    string(REPLACE "$" "\\$$" launch "${launch}")
  endif()
  # Shell commands such as `export A=1 && ccache` must stay in front.
  string(REGEX MATCH "^(.*&& *)?(.*)$" _ "${own} ")
  set_property(TARGET ${target} PROPERTY ${property} "${CMAKE_MATCH_1}\"${launch}\" ${CMAKE_MATCH_2}")
endfunction()

function(_lce_build_wrap_folder folder)
  # A folder that is added twice is listed twice, but only its first use can be looked up.
  get_property(visited DIRECTORY "${folder}" PROPERTY _LCE_BUILD_VISITED)
  if(visited)
    return()
  endif()
  set_property(DIRECTORY "${folder}" PROPERTY _LCE_BUILD_VISITED TRUE)
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(type TARGET ${target} PROPERTY TYPE)
    if(NOT type MATCHES "^(UTILITY|INTERFACE_LIBRARY)$")
      _lce_build_wrap(${target} "${folder}" RULE_LAUNCH_COMPILE)
    endif()
    # Not archives: they are light, and are made in steps that cannot be repeated singly.
    if(type MATCHES "^(EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY)$")
      _lce_build_wrap(${target} "${folder}" RULE_LAUNCH_LINK)
    endif()
  endforeach()
  get_property(subfolders DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(subfolder IN LISTS subfolders)
    _lce_build_wrap_folder("${subfolder}")
  endforeach()
endfunction()

if(NOT CMAKE_GENERATOR MATCHES "Ninja|Makefiles")
  return()
endif()
file(TOUCH "${CMAKE_CURRENT_LIST_DIR}/hooked")

# Deferred twice, so that it follows whatever the project defers.
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL
  cmake_language DEFER CALL _lce_build_wrap_folder "${CMAKE_SOURCE_DIR}")
