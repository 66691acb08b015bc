# The plugin is a loader, which picks a build of the connector for the HDF5 that calls it. Neither
# links HDF5.

# HDF5 unloads plugins, but exit and thread destructors of ours may still be due.
function(place_library target name directory)
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${directory})
endfunction()

file(GLOB loader_sources CONFIGURE_DEPENDS loader/*.c)
add_library(h5vol_zarr SHARED ${loader_sources})
place_library(h5vol_zarr h5vol_zarr ${PROJECT_BINARY_DIR}/${VOL_ZARR_PLUGIN_DIR})
target_include_directories(h5vol_zarr PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/vol/include>
                                             $<INSTALL_INTERFACE:include>)
target_include_directories(h5vol_zarr SYSTEM PRIVATE ${hdf5_INCLUDE_DIR} ${mpi_INCLUDE_DIR})
target_link_libraries(h5vol_zarr PRIVATE ${CMAKE_DL_LIBS})

add_library(support MODULE loader/support/support.c)
place_library(support h5vol_zarr_support ${PROJECT_BINARY_DIR}/${VOL_ZARR_CONNECTOR_DIR})
target_link_libraries(support PRIVATE layer_model)
target_link_options(support PRIVATE LINKER:--no-as-needed)
add_dependencies(h5vol_zarr support)

# Only the layer vol is compiled for each series.
function(add_connector layer series)
  add_layer(${layer} DIRECTORY vol ABOVE model USES hdf5_headers blosc zstd m ${ARGN})
  target_include_directories(layer_${layer} PUBLIC vol/include)
  target_compile_definitions(layer_${layer} PRIVATE H5check_version=host_accept_version)
  add_library(connector_${series} MODULE)
  place_library(connector_${series} h5vol_zarr
                ${PROJECT_BINARY_DIR}/${VOL_ZARR_CONNECTOR_DIR}/${series})
  target_link_libraries(connector_${series} PRIVATE layer_${layer} layer_model)
  add_dependencies(h5vol_zarr connector_${series})
endfunction()

if(HDF5_IS_PARALLEL)
  add_connector(vol ${HDF5_SERIES} mpi)
else()
  add_connector(vol ${HDF5_SERIES})
endif()

if(VOL_ZARR_OTHER_HDF5)
  find_path(other_headers H5pubconf.h PATHS ${VOL_ZARR_OTHER_HDF5}
            PATH_SUFFIXES include include/hdf5/serial NO_DEFAULT_PATH NO_CACHE)
  if(NOT other_headers)
    message(FATAL_ERROR "VOL_ZARR_OTHER_HDF5 is ${VOL_ZARR_OTHER_HDF5}, which has no HDF5 headers.")
  endif()
  read_hdf5_headers(OTHER_HDF5 ${other_headers})
  if(OTHER_HDF5_IS_PARALLEL OR OTHER_HDF5_SERIES STREQUAL HDF5_SERIES)
    message(FATAL_ERROR "VOL_ZARR_OTHER_HDF5 must name a serial HDF5 of another series than "
                        "${HDF5_VERSION}, and has ${OTHER_HDF5_SERIES}.")
  endif()
  add_connector(other_vol ${OTHER_HDF5_SERIES})
  # Only HDF5's own headers are taken from there, and they hide those of the first HDF5.
  file(GLOB headers ${other_headers}/H5*.h ${other_headers}/hdf5*.h)
  file(COPY ${headers} DESTINATION ${PROJECT_BINARY_DIR}/hdf5-${OTHER_HDF5_VERSION})
  target_include_directories(layer_other_vol SYSTEM BEFORE PRIVATE
                             ${PROJECT_BINARY_DIR}/hdf5-${OTHER_HDF5_VERSION})
endif()

# A connector that HDF5 loads with no loader between, for tests that build more into it.
function(add_plugin target tree)
  add_library(${target} SHARED ${ARGN})
  place_library(${target} h5vol_zarr ${tree}/${VOL_ZARR_PLUGIN_DIR})
  target_link_libraries(${target} PRIVATE layer_vol layer_model dependency_hdf5)
endfunction()
