# The installed tree finds its own parts by relative paths, so it can be moved.

include(CMakePackageConfigHelpers)

# The libraries are looked for in the same prefix first, then where they were at build time.
# INSTALL_RPATH_USE_LINK_PATH would leave out an environment that lies inside the checkout.
list(TRANSFORM DEPENDENCY_FILES REPLACE "/[^/]*$" "" OUTPUT_VARIABLE library_directories)
list(REMOVE_DUPLICATES library_directories)
list(REMOVE_ITEM library_directories ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
set_property(TARGET h5zarr PROPERTY INSTALL_RPATH $ORIGIN/../lib ${library_directories})
set_property(TARGET support PROPERTY INSTALL_RPATH $ORIGIN/.. ${library_directories})

install(TARGETS h5zarr RUNTIME DESTINATION bin)
install(TARGETS h5vol_zarr EXPORT vol-zarr LIBRARY DESTINATION ${VOL_ZARR_PLUGIN_DIR})
install(TARGETS support LIBRARY DESTINATION ${VOL_ZARR_CONNECTOR_DIR})
foreach(series IN ITEMS ${HDF5_SERIES} ${OTHER_HDF5_SERIES})
  set_property(TARGET connector_${series} PROPERTY INSTALL_RPATH $ORIGIN/../.. ${library_directories})
  install(TARGETS connector_${series} LIBRARY DESTINATION ${VOL_ZARR_CONNECTOR_DIR}/${series})
endforeach()
# A wheel holds only what runs.
if(SKBUILD)
  return()
endif()

configure_file(packaging/link-plugin.cmake.in link-plugin.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/link-plugin.cmake)
install(FILES vol/include/H5VLzarr.h DESTINATION include)
install(FILES tools/h5zarr/h5zarr.1 DESTINATION share/man/man1)
install(FILES LICENSE README.md DESTINATION share/doc/vol-zarr)
install(DIRECTORY docs DESTINATION share/doc/vol-zarr)

install(EXPORT vol-zarr NAMESPACE vol-zarr:: FILE vol-zarr-targets.cmake
        DESTINATION lib/cmake/vol-zarr)
write_basic_package_version_file(vol-zarr-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES packaging/vol-zarr-config.cmake ${PROJECT_BINARY_DIR}/vol-zarr-config-version.cmake
        DESTINATION lib/cmake/vol-zarr)

get_filename_component(HDF5_LIBRARY_DIR ${hdf5_LIBRARY} DIRECTORY)
configure_file(packaging/vol-zarr.pc.in vol-zarr.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/vol-zarr.pc DESTINATION lib/pkgconfig)

set(CPACK_GENERATOR TGZ)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME
    vol-zarr-${PROJECT_VERSION}-hdf5-${HDF5_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_SOURCE_PACKAGE_FILE_NAME vol-zarr-${PROJECT_VERSION})
# Anchored, since the checkout may itself lie under a directory called build.
string(REGEX REPLACE "[][+*?^$()|]" "." source_pattern ${PROJECT_SOURCE_DIR})
set(CPACK_SOURCE_IGNORE_FILES "^${source_pattern}/(build|[.]envs|[.]git|[.][a-z]+_cache)/"
                              "/__pycache__/")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
