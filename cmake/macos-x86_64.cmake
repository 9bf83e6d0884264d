# cmake -S . -B BUILD --toolchain cmake/macos-x86_64.cmake
set(LCE_TARGET macos-x86_64)
include("${CMAKE_CURRENT_LIST_DIR}/LceZig.cmake")
