cmake_minimum_required(VERSION 3.24)
project(tally C)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS VERSION)
file(STRINGS VERSION version LIMIT_COUNT 1)

add_executable(tally tally.c)
target_compile_definitions(tally PRIVATE VERSION="${version}")
