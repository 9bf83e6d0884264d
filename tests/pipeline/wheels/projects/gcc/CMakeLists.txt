cmake_minimum_required(VERSION 3.24)
project(probes C CXX Fortran)
find_package(OpenMP REQUIRED COMPONENTS CXX)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN" "${CMAKE_BINARY_DIR}")
add_link_options(-Wl,--exclude-libs,ALL -Wl,-Bsymbolic)

add_custom_command(
  OUTPUT generated.h
  COMMAND "$ENV{CXX_FOR_BUILD}" "${CMAKE_SOURCE_DIR}/generator.cc" -o generator
  COMMAND ./generator > generated.h)
execute_process(COMMAND uname -m OUTPUT_VARIABLE machine OUTPUT_STRIP_TRAILING_WHITESPACE)
find_library(maths m REQUIRED)

add_library(old_c STATIC old.c)
add_library(core SHARED core.cc digits.f90)
add_library(user SHARED user.cc generated.h)
target_compile_definitions(user PRIVATE MACHINE="${machine}")
target_include_directories(user PRIVATE "${CMAKE_BINARY_DIR}" /usr/local/include)
target_link_libraries(user PRIVATE core old_c OpenMP::OpenMP_CXX "${maths}")
install(TARGETS core user DESTINATION probes)
