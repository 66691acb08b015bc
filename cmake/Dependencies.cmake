# Each library becomes a target dependency_<name>.

find_package(Threads REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

function(find_dependency name header)
  cmake_parse_arguments(ARG "" "" "NAMES;SUFFIXES" ${ARGN})
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${ARG_SUFFIXES} REQUIRED)
  find_library(${name}_LIBRARY NAMES ${name} ${ARG_NAMES} PATH_SUFFIXES ${ARG_SUFFIXES} REQUIRED)
  add_library(dependency_${name} UNKNOWN IMPORTED)
  set_target_properties(dependency_${name} PROPERTIES
                        IMPORTED_LOCATION ${${name}_LIBRARY}
                        INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

find_dependency(hdf5 H5VLconnector.h SUFFIXES hdf5/serial)
find_dependency(blosc blosc.h)
find_dependency(bz2 bzlib.h)
find_dependency(cjson cjson/cJSON.h)
find_dependency(crc32c crc32c/crc32c.h)
find_dependency(curl curl/curl.h)
find_dependency(deflate libdeflate.h)
find_dependency(expat expat.h)
find_dependency(lz4 lz4.h)
find_dependency(lzma lzma.h)
find_dependency(zstd zstd.h)
