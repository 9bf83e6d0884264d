# A CMake toolchain file that builds any project with zig, for a target of ../bazel/targets.bzl.
# No wrapper script is involved, so it works on any host.
#
#   LCE_TARGET             the target's name
#   LCE_ZIG                the zig program
#   LCE_RELEASE            "program" or "library" when lce-build makes that artifact
#   LCE_COMPILER_LAUNCHER  replaces the launcher of compiles, to put a cache in it
#   LCE_COMPILE_OPTIONS    further options, which a project cannot overwrite as it can CMAKE_C_FLAGS
include_guard(GLOBAL)
cmake_policy(VERSION 3.21...4.4)
include("${CMAKE_CURRENT_LIST_DIR}/common.cmake")

file(TO_CMAKE_PATH "${LCE_ZIG}" _lce_zig)
if(NOT EXISTS "${_lce_zig}" OR IS_DIRECTORY "${_lce_zig}")
  message(FATAL_ERROR "${LCE_ZIG} is not a program. Correct LCE_ZIG, or set it to nothing to use "
                      "the pinned zig.")
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES LCE_TARGET LCE_ZIG)

foreach(key os cpu triple static_triple)
  lce_read_target_fact("${_lce_facts}" ${LCE_TARGET} ${key} _lce_${key})
endforeach()

set(_lce_system_linux Linux)
set(_lce_system_macos Darwin)
set(_lce_system_windows Windows)
set(_lce_spellings_x86_64 "x86_64|AMD64")
set(_lce_spellings_aarch64 "aarch64|arm64|ARM64")
set(_lce_spellings_armv7 "armv[78]l")
set(_lce_this_machine "${CMAKE_HOST_SYSTEM_NAME} ${CMAKE_HOST_SYSTEM_PROCESSOR}")
set(_lce_target_machine "^${_lce_system_${_lce_os}} (${_lce_spellings_${_lce_cpu}})$")
# A wheel for this machine is no cross build, in which FindPython would not ask the interpreter.
if(NOT (SKBUILD AND _lce_this_machine MATCHES "${_lce_target_machine}"))
  if(SKBUILD AND "$ENV{_PYTHON_HOST_PLATFORM}$ENV{ARCHFLAGS}" STREQUAL "")
    message(FATAL_ERROR "This wheel would hold ${LCE_TARGET} code, and be tagged for this machine. "
                        "Build it with `lce-build wheel --target ${LCE_TARGET}`, which needs no "
                        "toolchain file. Or name its platform in _PYTHON_HOST_PLATFORM.")
  endif()
  set(CMAKE_SYSTEM_NAME ${_lce_system_${_lce_os}})
  set(CMAKE_SYSTEM_PROCESSOR ${_lce_cpu})
endif()
if(_lce_static_triple AND LCE_RELEASE STREQUAL "program")
  set(_lce_triple ${_lce_static_triple})
elseif(_lce_static_triple AND NOT LCE_RELEASE)
  # With these, a project makes one program static while its libraries use glibc.
  set(LCE_STATIC_PROGRAM_FLAGS "SHELL:-target ${_lce_static_triple}")  # Zig obeys the last one.
endif()

# Zig keeps each target's libc++ in its cache, so use the one that Bazel's builds use.
cmake_path(REPLACE_FILENAME _lce_zig cache OUTPUT_VARIABLE _lce_cache)
# Not through the cache, which a first build has yet to make.
cmake_path(SET _lce_marker NORMALIZE "${_lce_zig}/../../.complete")
set(_lce_launcher "")
if(EXISTS "${_lce_marker}")  # lce-build installed this zig.
  set(_lce_launcher "${CMAKE_COMMAND}" -E env)
  foreach(variable ZIG_GLOBAL_CACHE_DIR ZIG_LOCAL_CACHE_DIR)
    set(ENV{${variable}} "${_lce_cache}")
    list(APPEND _lce_launcher "${variable}=${_lce_cache}")
  endforeach()
endif()

set(CMAKE_C_COMPILER "${_lce_zig}" cc -target ${_lce_triple} ${_lce_CPU_FLAGS})
set(CMAKE_CXX_COMPILER "${_lce_zig}" c++ -target ${_lce_triple} ${_lce_CPU_FLAGS})
set(CMAKE_ASM_COMPILER ${CMAKE_C_COMPILER})
set(CMAKE_RC_COMPILER "${_lce_zig}")
set(CMAKE_AR "${_lce_zig}" CACHE FILEPATH "The archiver")
set(CMAKE_USER_MAKE_RULES_OVERRIDE "${CMAKE_CURRENT_LIST_DIR}/rules.cmake")
foreach(language C CXX)
  if(LCE_COMPILER_LAUNCHER)
    set(CMAKE_${language}_COMPILER_LAUNCHER ${LCE_COMPILER_LAUNCHER})
  else()
    list(PREPEND CMAKE_${language}_COMPILER_LAUNCHER ${_lce_launcher})
  endif()
  list(PREPEND CMAKE_${language}_LINKER_LAUNCHER ${_lce_launcher})
  # Recognizing the compiler must not link, or zig would compile libc++ for debugging too.
  set(CMAKE_${language}_COMPILER_ID_FLAGS_ALWAYS -c)
endforeach()
if(LCE_RELEASE AND _lce_os STREQUAL "windows")  # Or each object would record its own path.
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:SHELL:-Xclang -object-file-name=o>")
elseif(LCE_RELEASE STREQUAL "library" AND _lce_os STREQUAL "linux")
  set(_lce_is_shared "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>")
  set(_lce_private "${CMAKE_CURRENT_LIST_DIR}/private_runtime.s")
  add_link_options("$<$<AND:${_lce_is_shared},$<LINK_LANGUAGE:CXX>>:${_lce_private}>")
endif()
set(CMAKE_TRY_COMPILE_CONFIGURATION Release)  # A project's own checks link, with the usual libc++.
set(CMAKE_HAVE_LIBC_PTHREAD ON)  # Zig links it for every target, so that check would only cost.
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)

# The host's tools do not know every target's files, and zig's links need none of them.
set(CMAKE_STRIP "" CACHE FILEPATH "Unused")
set(CMAKE_INSTALL_NAME_TOOL "${_lce_zig}" CACHE FILEPATH "Unused, but CMake insists on one")
set(CMAKE_BUILD_WITH_INSTALL_NAME_DIR ON)
# The find modes do nothing without a root, and this machine's headers and libraries would be found.
if(NOT CMAKE_FIND_ROOT_PATH AND NOT CMAKE_SYSROOT)
  foreach(prefix "" /usr /usr/local)
    foreach(folder include lib lib64 lib/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu)
      list(APPEND CMAKE_SYSTEM_IGNORE_PATH ${prefix}/${folder})
    endforeach()
  endforeach()
endif()
