# Each test_*.c is a cmocka program. The other C files below its directory, and those of support/,
# form a static library of helpers, so a program links only the ones that it uses.

import_library(cmocka cmocka.h)

set(TEST_ENVIRONMENT
    AWS_EC2_METADATA_DISABLED=true
    AZURE_TOKEN_CREDENTIALS=EnvironmentCredential
    NO_GCE_CHECK=true
    GOOGLE_APPLICATION_CREDENTIALS=
    CLOUDSDK_CONFIG=/nonexistent
    AWS_ENDPOINT_URL=http://127.0.0.1:9
    PYTHONPATH=${PROJECT_BINARY_DIR}/python
    HDF5_PLUGIN_PATH=${PROJECT_BINARY_DIR}/${VOL_ZARR_PLUGIN_DIR})

# These programs run a second time, as zip_NAME, on stores that are one file.
set(ANY_CONTAINER "^(vol_|unit_(gather|model|zarr_root))")

function(add_c_test name program label)
  add_test(NAME ${name} COMMAND ${program})
  set_tests_properties(${name} PROPERTIES LABELS "c;${label}" TIMEOUT 300 SKIP_RETURN_CODE 77
                       ENVIRONMENT "${TEST_ENVIRONMENT};${ARGN}")
endfunction()

function(add_c_tests directory)
  cmake_parse_arguments(ARG "" "" "USES;ENVIRONMENT" ${ARGN})
  file(GLOB_RECURSE programs CONFIGURE_DEPENDS ${directory}/test_*.c)
  file(GLOB_RECURSE helpers CONFIGURE_DEPENDS ${directory}/*.c support/*.c)
  list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$")
  add_library(${directory}_helpers STATIC ${helpers})
  target_include_directories(${directory}_helpers PUBLIC ${directory} support)
  target_link_libraries(${directory}_helpers PUBLIC dependency_cmocka ${ARG_USES})
  # Every cmocka test takes a state that few of them need.
  target_compile_options(${directory}_helpers INTERFACE -Wno-unused-parameter)

  foreach(source IN LISTS programs)
    get_filename_component(name ${source} NAME_WE)
    string(REGEX REPLACE ^test_ ${directory}_ name ${name})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${directory}_helpers)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    list(APPEND names ${name})
    add_c_test(${name} ${name} ${directory} VOL_ZARR_TEST_CONTAINER=directory ${ARG_ENVIRONMENT})
    if(name MATCHES ${ANY_CONTAINER} AND NOT name STREQUAL vol_file_names)
      add_c_test(zip_${name} ${name} ${directory} VOL_ZARR_TEST_CONTAINER=zip ${ARG_ENVIRONMENT})
    endif()
  endforeach()
  add_custom_target(${directory}_tests DEPENDS ${names})
  set(${directory}_programs ${names} PARENT_SCOPE)
endfunction()

add_c_tests(unit USES layer_model Threads::Threads m)
add_c_tests(vol USES h5vol_zarr layer_model dependency_hdf5_hl dependency_hdf5 Threads::Threads m
            ENVIRONMENT HDF5_VOL_CONNECTOR=zarr)
foreach(subject conversions dataset links objects types)
  add_c_test(format_2_vol_${subject} vol_${subject} vol
             VOL_ZARR_TEST_CONTAINER=directory "HDF5_VOL_CONNECTOR=zarr format=2")
endforeach()

# Each pytest file is a test of its own, so that CTest can run them side by side.
find_program(PYTHON python REQUIRED)
get_filename_component(CLIENT_PROGRAMS ${PYTHON} DIRECTORY)
set(PYTEST ${PYTHON} -m pytest -q -ra -p no:cacheprovider)

if(VOL_ZARR_SANITIZE MATCHES address)
  # Python is not built with the sanitizer, whose library must come first, and must find the C++
  # library at start. Python frees little at exit, so leaks are left to the C programs.
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
                  OUTPUT_VARIABLE libasan OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(PREPEND PYTEST env LD_PRELOAD=${libasan}:${CLIENT_PROGRAMS}/../lib/libstdc++.so.6
       ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=16:malloc_context_size=8)
  # A report goes to descriptor 2, and would be lost with pytest's capture of it.
  list(APPEND PYTEST --capture=sys)
endif()

function(add_client_test name label)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
  set_tests_properties(${name} PROPERTIES LABELS "${label}" TIMEOUT 900 SKIP_RETURN_CODE 77
    ENVIRONMENT "${TEST_ENVIRONMENT}"
    ENVIRONMENT_MODIFICATION
    "PATH=path_list_prepend:${CLIENT_PROGRAMS};PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin")
endfunction()

# DIRECTORY/SUBJECT/test_NAME.py becomes DIRECTORY_NAME, with the labels DIRECTORY and SUBJECT.
function(add_python_tests directory)
  file(GLOB_RECURSE modules CONFIGURE_DEPENDS ${directory}/test_*.py)
  foreach(module IN LISTS modules)
    get_filename_component(name ${module} NAME_WE)
    string(REGEX REPLACE ^test_ ${directory}_ name ${name})
    cmake_path(GET module PARENT_PATH subject)
    cmake_path(GET subject FILENAME subject)
    add_client_test(${name} "${directory};${subject}" ${PYTEST} ${module})
  endforeach()
endfunction()

add_client_test(order order ${PYTHON} ${PROJECT_SOURCE_DIR}/tools/check_order.py
                ${PROJECT_BINARY_DIR} storage/kv storage/gather storage/model vol tools/h5zarr)

if(HDF5_IS_PARALLEL)
  add_python_tests(mpi)
else()
  add_python_tests(tools)
  add_python_tests(interop)
  set_property(TEST interop_remote_zips APPEND PROPERTY LABELS remote)
  add_python_tests(compat)
  set(ON_MINIO ${PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/support/s3_server.py --
               env -u VOL_ZARR_TEST_CONTAINER VOL_ZARR_TEST_URL=s3://test)
  add_client_test(s3_interop s3 ${ON_MINIO} ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/interop)

  file(GLOB fault_sources CONFIGURE_DEPENDS fault/*.c)
  add_plugin(faulty_plugin ${PROJECT_BINARY_DIR}/faulty ${fault_sources})
  foreach(wrapped kv_open malloc calloc realloc reallocarray strdup strndup)
    target_link_options(faulty_plugin PRIVATE LINKER:--wrap=${wrapped})
  endforeach()
  set(FAULT_TESTS HDF5_PLUGIN_PATH=${PROJECT_BINARY_DIR}/faulty/${VOL_ZARR_PLUGIN_DIR}
                  ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/fault)
  if(VOL_ZARR_SANITIZE)
    # A process that is killed runs no clean-up for the sanitizer to check.
    list(APPEND FAULT_TESTS -k "not a_stop and not kill")
  endif()
  add_client_test(fault fault env ${FAULT_TESTS})
  add_client_test(s3_fault "s3;fault" ${ON_MINIO} ${FAULT_TESTS})

  # One test, so that Azurite starts once.
  add_client_test(clouds clouds ${PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/clouds)
  if(VOL_ZARR_SANITIZE)
    add_client_test(google_unit_kv "clouds;remote" ${PYTHON}
                    ${CMAKE_CURRENT_SOURCE_DIR}/support/cloud_server.py gs -- $<TARGET_FILE:unit_kv>)
  endif()

  list(REMOVE_ITEM vol_programs vol_file_names) # which names its own containers
  foreach(program IN LISTS vol_programs)
    add_client_test(s3_${program} "s3;vol_on_s3" ${ON_MINIO} HDF5_VOL_CONNECTOR=zarr $<TARGET_FILE:${program}>)
  endforeach()

  # The longest start first.
  set_tests_properties(clouds fault s3_fault s3_interop PROPERTIES COST 100)
  set_tests_properties(interop_h5py_suite interop_s3_writers interop_s3_protocol PROPERTIES COST 50)
endif()

add_executable(bench_one_element bench/one_element.c)
target_link_libraries(bench_one_element PRIVATE dependency_hdf5)
set_target_properties(bench_one_element PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
