# As many projects are: one kind of library at a time, and a .pc file that names its prefix.
cmake_minimum_required(VERSION 3.21)
project(root VERSION 1.2.3 LANGUAGES C)
add_library(root root.c)
target_include_directories(root PRIVATE first second)
set_target_properties(root PROPERTIES VERSION 1.2.3 SOVERSION 1)
add_executable(example example.c)
target_link_libraries(example PRIVATE root)
file(WRITE "${PROJECT_BINARY_DIR}/root.pc" "prefix=${CMAKE_INSTALL_PREFIX}
Name: root
Description: Cube roots
Version: 1.2.3
Cflags: -I\${prefix}/include/root
Libs: -L\${prefix}/lib -lroot
")
install(TARGETS root)
install(FILES root.h DESTINATION include/root)
install(FILES "${PROJECT_BINARY_DIR}/root.pc" DESTINATION lib/pkgconfig)
