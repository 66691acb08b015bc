cmake_minimum_required(VERSION 3.22)
project(vol-zarr VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "An HDF5 VOL connector that reads and writes Zarr")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
option(VOL_ZARR_WERROR "Treat compiler warnings as errors" OFF)
option(VOL_ZARR_NETCDF "Let h5zarr read classic netCDF, if netCDF-C is found" ON)
option(VOL_ZARR_TESTS "Build the tests and examples, which need cmocka, netCDF and Python" OFF)
option(VOL_ZARR_FUZZ "Build the fuzzers, which need clang" OFF)
set(VOL_ZARR_OTHER_HDF5 "$ENV{VOL_ZARR_OTHER_HDF5}" CACHE PATH
    "The prefix of an HDF5 of the other series, 1.14 or 2, for the plugin to serve too")
set(VOL_ZARR_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The build tree is laid out like an installed one, so h5zarr finds the plugin in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(VOL_ZARR_PLUGIN_DIR lib/hdf5/plugin)
set(VOL_ZARR_CONNECTOR_DIR lib/vol-zarr)

add_compile_definitions(_GNU_SOURCE VOL_ZARR_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wformat=2 -Wno-format-nonliteral $<$<BOOL:${VOL_ZARR_WERROR}>:-Werror>)
# Clang would convert numbers before it has checked their range, and a program may trap on that.
add_compile_options($<$<C_COMPILER_ID:Clang>:-ffp-exception-behavior=maytrap>)
# A failed assertion would abort the user's program, so only developers' builds may have them.
if(NOT (VOL_ZARR_TESTS OR VOL_ZARR_FUZZ OR VOL_ZARR_SANITIZE))
  add_compile_definitions($<$<NOT:$<CONFIG:Debug>>:NDEBUG>)
endif()
if(VOL_ZARR_SANITIZE)
  add_compile_options(-fsanitize=${VOL_ZARR_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${VOL_ZARR_SANITIZE})
endif()
if(VOL_ZARR_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_layer(common DIRECTORY common USES cjson OpenSSL::Crypto Threads::Threads m)
add_layer(codecs DIRECTORY codecs ABOVE common USES blosc bz2 deflate isal lz4 lzma zstd m)
add_layer(kv DIRECTORY storage/kv ABOVE codecs USES curl deflate expat isal zstd OpenSSL::Crypto)
add_layer(zarr DIRECTORY storage/zarr ABOVE kv USES isal)
add_layer(gather DIRECTORY storage/gather ABOVE zarr)
add_layer(model DIRECTORY storage/model ABOVE gather)

include(cmake/Plugin.cmake)

# The command holds the connector itself, so that it has one runtime. The plugin is for the programs
# that it starts.
file(GLOB_RECURSE h5zarr_sources CONFIGURE_DEPENDS tools/h5zarr/*.c)
add_executable(h5zarr ${h5zarr_sources})
target_include_directories(h5zarr PRIVATE tools/h5zarr)
target_compile_definitions(h5zarr PRIVATE VOL_ZARR_PLUGIN_DIR="${VOL_ZARR_PLUGIN_DIR}")
target_link_libraries(h5zarr PRIVATE layer_vol layer_model dependency_deflate dependency_hdf5_hl
                      dependency_hdf5 m)
if(VOL_ZARR_NETCDF AND TARGET dependency_netcdf)
  target_link_libraries(h5zarr PRIVATE dependency_netcdf)
  set_source_files_properties(tools/h5zarr/source/classic_outline.c
                              PROPERTIES COMPILE_DEFINITIONS VOL_ZARR_NETCDF)
endif()
add_dependencies(h5zarr h5vol_zarr)

include(cmake/Install.cmake)

if(VOL_ZARR_TESTS)
  # The Python package as a wheel has it, for PYTHONPATH.
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} python/h5zarr/*.py)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/h5zarr/native)
  foreach(module IN LISTS modules)
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${module} ${PROJECT_BINARY_DIR}/${module} SYMBOLIC)
  endforeach()
  foreach(folder bin lib)
    file(CREATE_LINK ../../../${folder} ${PROJECT_BINARY_DIR}/python/h5zarr/native/${folder} SYMBOLIC)
  endforeach()

  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
if(VOL_ZARR_FUZZ)
  enable_testing()
  add_subdirectory(tests/fuzz)
endif()
