# Each library becomes a target dependency_<name>, and its file joins the list DEPENDENCY_FILES.

find_package(Threads REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

function(import_library name header)
  cmake_parse_arguments(ARG "" "" "NAMES;SUFFIXES" ${ARGN})
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${ARG_SUFFIXES} REQUIRED)
  find_library(${name}_LIBRARY NAMES ${name} ${ARG_NAMES} PATH_SUFFIXES ${ARG_SUFFIXES} REQUIRED)
  add_library(dependency_${name} UNKNOWN IMPORTED)
  set_target_properties(dependency_${name} PROPERTIES
                        IMPORTED_LOCATION ${${name}_LIBRARY}
                        INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
  set(DEPENDENCY_FILES ${DEPENDENCY_FILES} ${${name}_LIBRARY} PARENT_SCOPE)
endfunction()

import_library(hdf5 hdf5.h SUFFIXES hdf5/serial)
import_library(hdf5_hl hdf5_hl.h SUFFIXES hdf5/serial)
if(hdf5_LIBRARY MATCHES "[.]a$")
  message(FATAL_ERROR "A plugin must share its program's HDF5, and ${hdf5_LIBRARY} is static.")
endif()
import_library(blosc blosc.h)
import_library(bz2 bzlib.h)
import_library(cjson cjson/cJSON.h)
import_library(isal isa-l/crc.h)
import_library(curl curl/curl.h)
import_library(deflate libdeflate.h)
import_library(expat expat.h)
import_library(lz4 lz4.h)
import_library(lzma lzma.h)
import_library(zstd zstd.h)
list(APPEND DEPENDENCY_FILES ${OPENSSL_CRYPTO_LIBRARY})

# The command can do without netCDF-C, and the tests cannot. One from another prefix than HDF5's
# would bring a second HDF5 into the process, so that is used only where it is named.
string(REGEX REPLACE "(/hdf5/serial)?/[^/]*$" "" hdf5_directory ${hdf5_LIBRARY})
if(VOL_ZARR_NETCDF)
  find_library(netcdf_LIBRARY netcdf PATHS ${hdf5_directory} NO_DEFAULT_PATH)
  find_path(netcdf_INCLUDE_DIR netcdf.h)
endif()
if(VOL_ZARR_TESTS OR (VOL_ZARR_NETCDF AND netcdf_LIBRARY AND netcdf_INCLUDE_DIR))
  import_library(netcdf netcdf.h)
else()
  message(STATUS "Without netCDF-C, h5zarr will not read classic netCDF")
endif()

file(STRINGS ${hdf5_INCLUDE_DIR}/H5pubconf.h HDF5_IS_PARALLEL REGEX "^#define H5_HAVE_PARALLEL 1")
if(HDF5_IS_PARALLEL)
  import_library(mpi mpi.h NAMES mpich SUFFIXES mpich openmpi openmpi/include openmpi/lib)
  target_link_libraries(dependency_hdf5 INTERFACE dependency_mpi)
  target_compile_definitions(dependency_hdf5 INTERFACE VOL_ZARR_MPI)
endif()

file(STRINGS ${hdf5_INCLUDE_DIR}/H5pubconf.h HDF5_PLUGIN_DIRS REGEX "^#define H5_DEFAULT_PLUGINDIR ")
string(REGEX REPLACE ".*\"(.*)\".*" "\\1" HDF5_PLUGIN_DIRS "${HDF5_PLUGIN_DIRS}")
string(REPLACE ":" ";" HDF5_PLUGIN_DIRS "${HDF5_PLUGIN_DIRS}")

file(STRINGS ${hdf5_INCLUDE_DIR}/H5pubconf.h HDF5_VERSION REGEX "^#define H5_VERSION ")
string(REGEX MATCH "[0-9]+[.][0-9]+[.][0-9]+" HDF5_VERSION "${HDF5_VERSION}")
if(HDF5_VERSION VERSION_LESS 1.14)
  message(FATAL_ERROR "vol-zarr needs HDF5 1.14 or later, and ${hdf5_INCLUDE_DIR} has "
                      "${HDF5_VERSION}. Name another with -DCMAKE_PREFIX_PATH.")
endif()
