# The install rules, with the files that find_package and pkg-config read.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/goro)
install(TARGETS goro goro_static EXPORT goro)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(DIRECTORY ${PROJECT_BINARY_DIR}/reference/man/ TYPE MAN OPTIONAL) # made by `make docs`
install(EXPORT goro NAMESPACE goro:: FILE goroConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(goroConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/goroConfigVersion.cmake DESTINATION ${package_dir})

# goro.pc finds the rest from its own place, so it holds for any `cmake --install --prefix`.
file(RELATIVE_PATH pc_libdir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN GORO_USAGE_FLAGS " " pc_flags)
list(JOIN GORO_WRAP_FLAGS " " pc_wrap_flags)
configure_file(cmake/goro.pc.in goro.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/goro.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
