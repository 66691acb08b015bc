# A user's project. The check copies it out of the checkout, beside two of the examples.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES C)

find_package(vol-zarr 0.1 REQUIRED)

add_executable(index_lists index_lists.c)
target_link_libraries(index_lists PRIVATE vol-zarr::h5vol_zarr)

add_executable(weather weather.c)
target_link_libraries(weather PRIVATE HDF5::HDF5)
