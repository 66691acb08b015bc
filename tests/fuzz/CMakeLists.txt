# Each fuzz_NAME.c is a libFuzzer target, which starts from seeds/NAME. CTest runs each for a few
# seconds; to go on for longer, run the same command with a larger -max_total_time.

file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
add_library(fuzzing STATIC fuzzing.c)
target_link_libraries(fuzzing PUBLIC layer_model)

foreach(source IN LISTS targets)
  get_filename_component(target ${source} NAME_WE)
  string(REPLACE fuzz_ "" name ${target})
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE fuzzing)
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

  # New inputs go to the first directory, so the seeds stay as they are.
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/found/${name})
  add_test(NAME ${target}
           COMMAND ${target} -max_total_time=3 -seed=1 -timeout=60 -malloc_limit_mb=4200
                   -dict=${CMAKE_CURRENT_SOURCE_DIR}/words.dict
                   found/${name} ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
  set_tests_properties(${target} PROPERTIES LABELS fuzz TIMEOUT 300 ENVIRONMENT
                       "AWS_EC2_METADATA_DISABLED=true;AWS_ENDPOINT_URL=http://127.0.0.1:9")
endforeach()
