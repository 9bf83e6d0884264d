# cmake -S . -B BUILD --toolchain cmake/linux-aarch64.cmake
set(LCE_TARGET linux-aarch64)
include("${CMAKE_CURRENT_LIST_DIR}/LceZig.cmake")
