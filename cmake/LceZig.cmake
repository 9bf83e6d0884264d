# The body of every toolchain file: installs the pinned zig, and includes lce-build's toolchain.
include_guard(GLOBAL)
cmake_policy(VERSION 3.21...4.4)
include("${CMAKE_CURRENT_LIST_DIR}/LceProvision.cmake")

if(NOT LCE_ZIG)
  lce_provision(zig "LCE_ZIG to the path of a zig program" _lce_zig)
  set(LCE_ZIG "${_lce_zig}" CACHE FILEPATH "The zig program. Empty: install the pinned one." FORCE)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/../build_tools/lce_build/toolchains/cmake/zig.cmake")
