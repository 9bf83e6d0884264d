# Installs a tool of toolchains/lock.json through lce-build's provisioner, and gives its path.
# `alternative` completes the sentence "Or set ...".
function(lce_provision tool alternative result)
  cmake_path(GET CMAKE_CURRENT_FUNCTION_LIST_DIR PARENT_PATH root)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter)
  if(NOT Python_FOUND)
    message(FATAL_ERROR "Install Python 3.10 or newer, to fetch the pinned ${tool}. "
                        "Or set ${alternative}.")
  endif()
  if(SKBUILD)
    # pip has already installed what the provisioner imports.
    set(arguments -m lce_build.toolchains "${root}" ${tool})
  else()
    set(arguments "${root}/bootstrap.py" -s provision -- ${tool})
  endif()
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -B ${arguments}
    WORKING_DIRECTORY "${root}/build_tools"
    RESULT_VARIABLE exit_code
    OUTPUT_VARIABLE path
    OUTPUT_STRIP_TRAILING_WHITESPACE
    ENCODING UTF-8)
  if(NOT exit_code EQUAL 0)
    message(FATAL_ERROR "Cannot install the pinned ${tool}; fix the cause given above. "
                        "Or set ${alternative}.")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${root}/toolchains/lock.json")
  file(TO_CMAKE_PATH "${path}" path)
  set(${result} "${path}" PARENT_SCOPE)
endfunction()
