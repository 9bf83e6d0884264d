# Puts lce-build's launcher before every compile and link, once the project has had its own say.
# RULE_LAUNCH_* is the outermost of CMake's hooks, so ccache and other launchers run inside it.
include_guard(GLOBAL)

# Ninja's shell would idle beside every waiting launcher. `exec` saves that process, but is safe
# only if no rule has a second command.
function(_lce_build_compile_prefix folder result)
  set(${result} "" PARENT_SCOPE)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  foreach(language IN LISTS languages)
    foreach(rule COMPILE_OBJECT SCANDEP_SOURCE DEPENDS_EXTRA_COMMANDS)
      get_directory_property(${rule} DIRECTORY "${folder}" DEFINITION CMAKE_${language}_${rule})
    endforeach()
    if(NOT language MATCHES "^(C|CXX|ASM|NONE)$" OR DEPENDS_EXTRA_COMMANDS
       OR "${COMPILE_OBJECT} ${SCANDEP_SOURCE}" MATCHES "[;&|]")
      return()
    endif()
  endforeach()
  if(CMAKE_GENERATOR MATCHES "Ninja" AND NOT CMAKE_HOST_WIN32)
    set(${result} "exec " PARENT_SCOPE)
  endif()
endfunction()

function(_lce_build_launcher property result)
  set(launch "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/launch")
  if(CMAKE_HOST_WIN32)
    file(READ "${launch}" launch)  # It holds a command line, since there is no shell to run it.
    string(REPLACE "$" "$$" launch "${launch}")
  elseif(CMAKE_GENERATOR MATCHES "Ninja" OR property MATCHES "COMPILE$")
    string(REPLACE "$" "\\$$" launch "\"${launch}\"")
    string(REPLACE "`" "\\`" launch "${launch}")
  else()  # Make links without a shell.
    set(launch "\"${launch}\"")
  endif()
  set(${result} "${launch}" PARENT_SCOPE)
endfunction()

# A custom command may be shell syntax, such as `cd`, so it follows the launcher's own command.
# Make's may begin with `@` or `-`, which nothing can precede.
function(_lce_build_gate_custom_commands folder)
  get_directory_property(own DIRECTORY "${folder}" RULE_LAUNCH_CUSTOM)
  if(CMAKE_GENERATOR MATCHES "Ninja" AND NOT CMAKE_HOST_WIN32)
    _lce_build_launcher(RULE_LAUNCH_CUSTOM launch)
    set_property(DIRECTORY "${folder}" PROPERTY RULE_LAUNCH_CUSTOM
                 "${launch} true --lce-build-custom-command <OUTPUT> && ${own}")
  endif()
endfunction()

function(_lce_build_wrap target folder property prefix)
  # The target's value hides the folder's, which hides those above it and the global one.
  get_property(own TARGET ${target} PROPERTY ${property})
  while(NOT own AND folder)
    get_property(own DIRECTORY "${folder}" PROPERTY ${property})
    get_property(folder DIRECTORY "${folder}" PROPERTY PARENT_DIRECTORY)
  endwhile()
  if(NOT own)
    get_property(own GLOBAL PROPERTY ${property})
  endif()
  _lce_build_launcher(${property} launch)
  # Shell commands such as `export A=1 && ccache` must stay in front.
  string(REGEX MATCH "^(.*&& *)?(.*)$" _ "${own} ")
  set_property(TARGET ${target} PROPERTY ${property}
               "${CMAKE_MATCH_1}${prefix}${launch} ${CMAKE_MATCH_2}")
endfunction()

function(_lce_build_wrap_folder folder)
  # A folder that is added twice is listed twice, but only its first use can be looked up.
  get_property(visited DIRECTORY "${folder}" PROPERTY _LCE_BUILD_VISITED)
  if(visited)
    return()
  endif()
  set_property(DIRECTORY "${folder}" PROPERTY _LCE_BUILD_VISITED TRUE)
  _lce_build_compile_prefix("${folder}" prefix)
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(type TARGET ${target} PROPERTY TYPE)
    if(NOT type MATCHES "^(UTILITY|INTERFACE_LIBRARY)$")
      _lce_build_wrap(${target} "${folder}" RULE_LAUNCH_COMPILE "${prefix}")
    endif()
    # Not archives: they are light, and are made in steps that cannot be repeated singly.
    if(type MATCHES "^(EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY)$")
      _lce_build_wrap(${target} "${folder}" RULE_LAUNCH_LINK "")
    endif()
  endforeach()
  get_property(subfolders DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(subfolder IN LISTS subfolders)
    _lce_build_wrap_folder("${subfolder}")
  endforeach()
  _lce_build_gate_custom_commands("${folder}")  # Last, since subfolders inherit it.
endfunction()

if(NOT CMAKE_GENERATOR MATCHES "Ninja|Makefiles")
  return()
endif()
file(TOUCH "${CMAKE_CURRENT_LIST_DIR}/hooked")

# Deferred twice, so that it follows whatever the project defers.
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL
  cmake_language DEFER CALL _lce_build_wrap_folder "${CMAKE_SOURCE_DIR}")
