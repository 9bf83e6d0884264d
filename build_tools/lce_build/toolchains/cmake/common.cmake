# What the toolchain files for zig and GCC share: the usual flags, and where CMake may search.
include("${CMAKE_CURRENT_LIST_DIR}/bzl.cmake")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES LCE_RELEASE)

set(_lce_facts "${CMAKE_CURRENT_LIST_DIR}/../bazel/targets.bzl")
foreach(name CPU_FLAGS COMPILE_FLAGS RELEASE_COMPILE_FLAGS RELEASE_LINK_FLAGS)
  lce_read_list("${_lce_facts}" ${name} _lce_${name})
  list(JOIN _lce_${name} " " _lce_${name})
endforeach()
foreach(option IN LISTS LCE_COMPILE_OPTIONS)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX,ASM,Fortran>:${option}>")
endforeach()

foreach(kind LIBRARY INCLUDE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
if(LCE_RELEASE)  # It takes no flags and no libraries from this machine.
  foreach(variable ASMFLAGS CFLAGS CXXFLAGS FFLAGS LDFLAGS RCFLAGS PKG_CONFIG_PATH)
    unset(ENV{${variable}})
  endforeach()
  set(ENV{PKG_CONFIG_LIBDIR} "${CMAKE_BINARY_DIR}")
  set(CMAKE_FIND_ROOT_PATH "${CMAKE_SOURCE_DIR}" "${CMAKE_BINARY_DIR}" ${LCE_HEADERS_DIR})
  set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
endif()
