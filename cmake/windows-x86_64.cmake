# cmake -S . -B BUILD --toolchain cmake/windows-x86_64.cmake
set(LCE_TARGET windows-x86_64)
include("${CMAKE_CURRENT_LIST_DIR}/LceZig.cmake")
