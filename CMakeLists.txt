cmake_minimum_required(VERSION 3.21...4.4)

set(LCE_NATIVE_DIR "${CMAKE_CURRENT_SOURCE_DIR}/larq_compute_engine/native")
include(cmake/LceSharedFacts.cmake)
lce_read_version("${LCE_NATIVE_DIR}/include/lce.h" lce_version)

project(lce VERSION ${lce_version} LANGUAGES C CXX)

option(LCE_BUILD_TESTS "Build the engine's C++ tests" OFF)
set(LCE_HEADERS_DIR "" CACHE PATH
    "Folder that holds flatbuffers/, hwy/ and doctest/. Empty: install the pinned ones.")

get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(PROJECT_IS_TOP_LEVEL AND NOT is_multi_config AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(GNUInstallDirs)
include(cmake/LceHeaders.cmake)
include(cmake/LceUnity.cmake)
lce_find_headers(lce_headers)
find_package(Threads REQUIRED)

lce_read_list("${LCE_NATIVE_DIR}/sources.bzl" ENGINE_SOURCES engine_files)
lce_read_list("${LCE_NATIVE_DIR}/sources.bzl" KERNEL_SOURCES kernel_sources)
lce_read_list("${LCE_NATIVE_DIR}/sources.bzl" BENCHMARK_SOURCES benchmark_files)
lce_read_list("${PROJECT_SOURCE_DIR}/toolchains/flags.bzl" ENGINE_FLAGS engine_flags)
lce_unity_source(engine_unity engine_sources ${engine_files})
lce_unity_source(benchmark_unity benchmark_sources ${benchmark_files})
list(TRANSFORM kernel_sources PREPEND "${LCE_NATIVE_DIR}/")
list(APPEND engine_sources ${kernel_sources})

# What code inside the engine compiles with. The C++ tests use it too.
add_library(lce_internal INTERFACE)
target_compile_features(lce_internal INTERFACE cxx_std_17)
target_include_directories(lce_internal INTERFACE "${LCE_NATIVE_DIR}" "${LCE_NATIVE_DIR}/include")
target_include_directories(lce_internal SYSTEM INTERFACE "${lce_headers}")
target_link_libraries(lce_internal INTERFACE Threads::Threads)
if(MSVC)
  message(FATAL_ERROR "The engine needs GCC or Clang. On Windows, use MinGW or zig.")
endif()
target_compile_options(lce_internal INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${engine_flags}>")

add_library(lce_objects OBJECT ${engine_sources})
target_link_libraries(lce_objects PRIVATE lce_internal)
set_target_properties(lce_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_library(lce SHARED $<TARGET_OBJECTS:lce_objects>)
add_library(lce_static STATIC $<TARGET_OBJECTS:lce_objects>)
set_target_properties(lce_static PROPERTIES OUTPUT_NAME lce)
foreach(library lce lce_static)
  add_library(lce::${library} ALIAS ${library})
  target_link_libraries(${library} PRIVATE Threads::Threads)
  target_include_directories(${library} INTERFACE
    "$<BUILD_INTERFACE:${LCE_NATIVE_DIR}/include>"
    "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
endforeach()

# A project without C++ links with the C compiler, which leaves out the C++ runtime.
set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM cxx_runtime ${CMAKE_C_IMPLICIT_LINK_LIBRARIES} "")
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  list(APPEND cxx_runtime m pthread)  # Zig links these unasked, but its users' compilers do not.
endif()
list(REMOVE_DUPLICATES cxx_runtime)
foreach(library IN LISTS cxx_runtime)
  target_link_libraries(lce_static INTERFACE "$<$<LINK_LANGUAGE:C>:${library}>")
endforeach()

if(WIN32)
  # Objects marked for export would make every program that links the static library export them.
  lce_read_api("${LCE_NATIVE_DIR}/include/lce.h" api)
  list(JOIN api "\n" api)
  file(CONFIGURE OUTPUT lce.def CONTENT "EXPORTS\n${api}\n" NEWLINE_STYLE UNIX)
  target_sources(lce PRIVATE "${PROJECT_BINARY_DIR}/lce.def")
  set_target_properties(lce PROPERTIES PREFIX "")
else()
  if(NOT SKBUILD)  # A wheel cannot hold the links.
    set_target_properties(lce PROPERTIES VERSION ${PROJECT_VERSION}
                                         SOVERSION ${PROJECT_VERSION_MAJOR})
  endif()
  if(APPLE AND LCE_ZIG)
    target_sources(lce PRIVATE "${LCE_NATIVE_DIR}/private_allocator.cc")
    target_compile_options(lce PRIVATE -fvisibility-global-new-delete=force-hidden)
    target_link_libraries(lce PRIVATE "$<BUILD_INTERFACE:lce_internal>")
  elseif(APPLE)
    target_link_options(lce PRIVATE "LINKER:-exported_symbol,_lce_*")
  else()
    set(export_map "${PROJECT_SOURCE_DIR}/cmake/exports.map")
    target_link_options(lce PRIVATE "LINKER:--version-script=${export_map}")
    set_target_properties(lce PROPERTIES LINK_DEPENDS "${export_map}")
  endif()
endif()

add_executable(lce_benchmark_model ${benchmark_sources})
if(LCE_STATIC_PROGRAM_FLAGS)
  # A toolchain file gives the program another C library, so it needs objects of its own.
  target_sources(lce_benchmark_model PRIVATE ${engine_sources})
  target_compile_options(lce_benchmark_model PRIVATE ${LCE_STATIC_PROGRAM_FLAGS})
  target_link_options(lce_benchmark_model PRIVATE ${LCE_STATIC_PROGRAM_FLAGS} -static)
else()
  target_link_libraries(lce_benchmark_model PRIVATE lce_static)
endif()
target_link_libraries(lce_benchmark_model PRIVATE lce_internal)

add_executable(run_model examples/c/run_model.c)
target_link_libraries(run_model PRIVATE lce)

if(NOT APPLE)
  foreach(released lce lce_benchmark_model)
    target_link_options(${released} PRIVATE "$<$<CONFIG:Release>:-s>")
  endforeach()
endif()

if(LCE_RELEASE STREQUAL "library")
  set_target_properties(lce_benchmark_model run_model PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

if(LCE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/engine/native)
endif()

include(cmake/LceInstall.cmake)
