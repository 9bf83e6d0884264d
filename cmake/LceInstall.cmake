# What gets installed: a wheel's binaries under pip, and otherwise a package for find_package and
# pkg-config.

if(SKBUILD)
  install(TARGETS lce
          LIBRARY DESTINATION larq_compute_engine/lib
          RUNTIME DESTINATION larq_compute_engine/lib)
  install(TARGETS lce_benchmark_model RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}")
  return()
endif()

include(CMakePackageConfigHelpers)
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/lce")

install(TARGETS lce lce_static EXPORT lceTargets)
if(NOT LCE_RELEASE STREQUAL "library")  # The program is released by itself.
  install(TARGETS lce_benchmark_model)
endif()
install(FILES "${LCE_NATIVE_DIR}/include/lce.h" TYPE INCLUDE)
set(licenses licenses/flatbuffers.txt licenses/highway.txt)
if(LCE_ZIG)
  file(GLOB licenses licenses/*.txt)  # Zig links its runtimes statically.
endif()
install(FILES LICENSE ${licenses} TYPE DOC)
install(EXPORT lceTargets NAMESPACE lce:: DESTINATION "${package_dir}")

write_basic_package_version_file("${PROJECT_BINARY_DIR}/lceConfigVersion.cmake"
                                 COMPATIBILITY SameMajorVersion)
install(FILES cmake/lceConfig.cmake "${PROJECT_BINARY_DIR}/lceConfigVersion.cmake"
        DESTINATION "${package_dir}")

# Its paths start from its own folder, so that the installation can be moved.
set(pc_dir "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY "${pc_dir}"
           OUTPUT_VARIABLE pc_to_include)
list(TRANSFORM cxx_runtime PREPEND -l REGEX "^[^/-]" OUTPUT_VARIABLE pc_private)
list(JOIN pc_private " " pc_private)
configure_file(cmake/lce.pc.in lce.pc @ONLY NEWLINE_STYLE UNIX)
install(FILES "${PROJECT_BINARY_DIR}/lce.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
