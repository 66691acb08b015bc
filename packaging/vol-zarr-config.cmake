# Gives vol-zarr::h5vol_zarr, which brings HDF5 with it.

include(CMakeFindDependencyMacro)
find_dependency(HDF5 COMPONENTS C)

if(NOT TARGET vol-zarr::h5vol_zarr)
  include(${CMAKE_CURRENT_LIST_DIR}/vol-zarr-targets.cmake)
  target_link_libraries(vol-zarr::h5vol_zarr INTERFACE HDF5::HDF5)
endif()
