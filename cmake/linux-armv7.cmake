# cmake -S . -B BUILD --toolchain cmake/linux-armv7.cmake
set(LCE_TARGET linux-armv7)
include("${CMAKE_CURRENT_LIST_DIR}/LceZig.cmake")
