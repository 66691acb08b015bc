# Each library becomes a target dependency_<name>, and its file joins the list DEPENDENCY_FILES.

# Sets <name>_VERSION, <name>_IS_PARALLEL and <name>_SERIES, which is the loader's name for the build
# that serves it.
function(read_hdf5_headers name directory)
  file(STRINGS ${directory}/H5pubconf.h version REGEX "^#define H5_VERSION ")
  file(STRINGS ${directory}/H5pubconf.h is_parallel REGEX "^#define H5_HAVE_PARALLEL 1")
  string(REGEX MATCH "[0-9]+[.][0-9]+[.][0-9]+" version "${version}")
  if(version VERSION_LESS 1.14)
    message(FATAL_ERROR "vol-zarr needs HDF5 1.14 or later, and ${directory} has ${version}. "
                        "Name the prefix of another in CMAKE_PREFIX_PATH.")
  endif()
  string(REGEX MATCH "^1[.]14|^[0-9]+" series ${version})
  if(is_parallel)
    string(APPEND series -mpi)
  endif()
  set(${name}_VERSION ${version} PARENT_SCOPE)
  set(${name}_IS_PARALLEL "${is_parallel}" PARENT_SCOPE)
  set(${name}_SERIES hdf5-${series} PARENT_SCOPE)
endfunction()

function(import_library name header)
  cmake_parse_arguments(ARG "" "" "NAMES;SUFFIXES" ${ARGN})
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${ARG_SUFFIXES})
  find_library(${name}_LIBRARY NAMES ${name} ${ARG_NAMES} PATH_SUFFIXES ${ARG_SUFFIXES})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    message(FATAL_ERROR "Building vol-zarr needs the library ${name} and its header ${header}. "
                        "Install them, or name their prefix in CMAKE_PREFIX_PATH. "
                        "docs/install.md lists the packages.")
  endif()
  add_library(dependency_${name} UNKNOWN IMPORTED)
  set_target_properties(dependency_${name} PROPERTIES
                        IMPORTED_LOCATION ${${name}_LIBRARY}
                        INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
  set(DEPENDENCY_FILES ${DEPENDENCY_FILES} ${${name}_LIBRARY} PARENT_SCOPE)
endfunction()

import_library(hdf5 hdf5.h SUFFIXES hdf5/serial)
read_hdf5_headers(HDF5 ${hdf5_INCLUDE_DIR})
import_library(hdf5_hl hdf5_hl.h SUFFIXES hdf5/serial)
if(hdf5_LIBRARY MATCHES "[.]a$")
  message(FATAL_ERROR "vol-zarr needs a shared HDF5, and ${hdf5_LIBRARY} is static.")
endif()
add_library(dependency_hdf5_headers INTERFACE IMPORTED)
target_include_directories(dependency_hdf5_headers INTERFACE ${hdf5_INCLUDE_DIR})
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
find_package(Threads REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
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

if(HDF5_IS_PARALLEL)
  import_library(mpi mpi.h NAMES mpich SUFFIXES mpich openmpi openmpi/include openmpi/lib)
  target_link_libraries(dependency_hdf5 INTERFACE dependency_mpi)
  target_compile_definitions(dependency_mpi INTERFACE VOL_ZARR_MPI)
endif()

file(STRINGS ${hdf5_INCLUDE_DIR}/H5pubconf.h HDF5_PLUGIN_DIRS REGEX "^#define H5_DEFAULT_PLUGINDIR ")
string(REGEX REPLACE ".*\"(.*)\".*" "\\1" HDF5_PLUGIN_DIRS "${HDF5_PLUGIN_DIRS}")
string(REPLACE ":" ";" HDF5_PLUGIN_DIRS "${HDF5_PLUGIN_DIRS}")
