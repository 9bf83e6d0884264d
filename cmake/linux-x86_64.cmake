# cmake -S . -B BUILD --toolchain cmake/linux-x86_64.cmake
set(LCE_TARGET linux-x86_64)
include("${CMAKE_CURRENT_LIST_DIR}/LceZig.cmake")
