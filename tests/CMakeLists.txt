# Each test_*.c is a cmocka program. The other C files of its directory are helpers, linked to all.

find_dependency(cmocka cmocka.h)
find_dependency(hdf5_hl hdf5_hl.h SUFFIXES hdf5/serial)

set(TEST_ENVIRONMENT
    AWS_EC2_METADATA_DISABLED=true
    AWS_ENDPOINT_URL=http://127.0.0.1:9
    HDF5_PLUGIN_PATH=${PROJECT_BINARY_DIR}/${VOL_ZARR_PLUGIN_DIR})

function(add_c_tests directory)
  cmake_parse_arguments(ARG "" "" "USES;ENVIRONMENT" ${ARGN})
  file(GLOB programs CONFIGURE_DEPENDS ${directory}/test_*.c)
  file(GLOB helpers CONFIGURE_DEPENDS ${directory}/*.c support/*.c)
  list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$")
  add_library(${directory}_helpers STATIC ${helpers})
  target_include_directories(${directory}_helpers PUBLIC ${directory} support)
  target_link_libraries(${directory}_helpers PUBLIC dependency_cmocka ${ARG_USES})

  foreach(source IN LISTS programs)
    get_filename_component(name ${source} NAME_WE)
    string(REPLACE test_ ${directory}_ name ${name})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${directory}_helpers)
    # Every cmocka test takes a state that few of them need.
    target_compile_options(${name} PRIVATE -Wno-unused-parameter)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS "c;${directory}" TIMEOUT 300
                         ENVIRONMENT "${TEST_ENVIRONMENT};${ARG_ENVIRONMENT}")
  endforeach()
endfunction()

add_c_tests(unit USES layer_model Threads::Threads m)
add_c_tests(vol USES h5vol_zarr dependency_hdf5_hl Threads::Threads m
            ENVIRONMENT HDF5_VOL_CONNECTOR=zarr)
