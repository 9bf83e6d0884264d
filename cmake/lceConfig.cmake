# find_package(lce) defines lce::lce, the shared library, and lce::lce_static.

include(CMakeFindDependencyMacro)
find_dependency(Threads)

include("${CMAKE_CURRENT_LIST_DIR}/lceTargets.cmake")
