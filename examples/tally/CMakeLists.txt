cmake_minimum_required(VERSION 3.24)
project(tally C)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS VERSION)
file(STRINGS VERSION version LIMIT_COUNT 1)

add_executable(tally tally.c)
target_compile_definitions(tally PRIVATE VERSION="${version}")

set(dist "${PROJECT_SOURCE_DIR}/dist")
add_custom_target(archive ALL
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${dist}"
  COMMAND "${CMAKE_COMMAND}" -E tar czf "${dist}/tally-${version}.tar.gz" "$<TARGET_FILE_NAME:tally>"
  DEPENDS tally
  VERBATIM)
