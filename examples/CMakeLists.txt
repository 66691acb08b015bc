function(add_example name)
  add_executable(example_${name} ${name}.c)
  target_link_libraries(example_${name} PRIVATE ${ARGN})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

add_example(weather dependency_hdf5)
add_example(netcdf_rain dependency_netcdf)
add_example(index_lists h5vol_zarr dependency_hdf5)
if(HDF5_IS_PARALLEL)
  add_example(mpi_field dependency_hdf5)
endif()
