# What `cmake --install` and `cpack` deliver.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(cmake_folder ${CMAKE_INSTALL_DATADIR}/cmake/nnc64)
install(TARGETS nnc64 EXPORT nnc64-targets)
install(EXPORT nnc64-targets NAMESPACE nnc64:: DESTINATION ${cmake_folder})
write_basic_package_version_file(nnc64-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES cmake/nnc64-config.cmake cmake/cc65.cmake ${PROJECT_BINARY_DIR}/nnc64-config-version.cmake
        DESTINATION ${cmake_folder})

install(FILES docs/nnc64.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN nnc64.1 EXCLUDE)
install(DIRECTORY models DESTINATION ${CMAKE_INSTALL_DATADIR}/nnc64 PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The nnc64 project")
set(CPACK_PACKAGE_DESCRIPTION
    "Every output byte equals that of TensorFlow Lite Micro's reference kernels.
nnc64 writes programs, disks, cartridges and libraries, and has a cycle-exact
simulator to check and profile them.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "cc65, cc1541")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "vice, open-roms")
include(CPack)
