# Corrects CMake's defaults for GCC, once it has loaded them. See gcc.cmake.
foreach(language C CXX Fortran)
  set(CMAKE_${language}_FLAGS_INIT "${_lce_COMPILE_FLAGS}")
  set(CMAKE_${language}_FLAGS_RELEASE_INIT "${_lce_RELEASE_COMPILE_FLAGS}")
  list(REMOVE_ITEM CMAKE_${language}_COMPILE_OPTIONS_IPO -fno-fat-lto-objects)
endforeach()
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_RELEASE_INIT "${_lce_RELEASE_LINK_FLAGS}")
endforeach()
