# cmake -S . -B BUILD --toolchain cmake/macos-arm64.cmake
set(LCE_TARGET macos-arm64)
include("${CMAKE_CURRENT_LIST_DIR}/LceZig.cmake")
