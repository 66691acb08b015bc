# add_layer(<name> DIRECTORY <dir> [ABOVE <layer>] [USES <libraries>])
#
# Builds every C file of a directory as the target layer_<name>. The source root is on no include
# path: a layer sees its own directory and those of the layers below, through links in the build
# tree, so an include that points upward fails to compile.

# These share an include directory with other libraries, so a layer that does not use one is given
# a header of the same name that stops the build.
set(GUARDED_HEADERS hdf5_headers=hdf5.h curl=curl/curl.h cjson=cjson/cJSON.h)

function(add_layer name)
  cmake_parse_arguments(ARG "" "DIRECTORY;ABOVE" "USES" ${ARGN})
  set(target layer_${name})
  set(view ${PROJECT_BINARY_DIR}/layers/${name})

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARG_DIRECTORY}/*.c)
  if(NOT mpi IN_LIST ARG_USES)
    list(FILTER sources EXCLUDE REGEX "/vol/mpi/[^/]*$")
  endif()
  if(ARG_DIRECTORY STREQUAL vol)
    add_library(${target} OBJECT ${sources})
  else()
    add_library(${target} STATIC ${sources})
  endif()

  get_filename_component(parent ${view}/${ARG_DIRECTORY} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${ARG_DIRECTORY} ${view}/${ARG_DIRECTORY} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${view})
  if(ARG_ABOVE)
    target_link_libraries(${target} PUBLIC layer_${ARG_ABOVE})
  endif()

  foreach(library IN LISTS ARG_USES)
    if(TARGET dependency_${library})
      set(library dependency_${library})
    endif()
    target_link_libraries(${target} PRIVATE ${library})
  endforeach()

  foreach(guard IN LISTS GUARDED_HEADERS)
    string(REPLACE "=" ";" guard ${guard})
    list(POP_FRONT guard library header)
    if(NOT library IN_LIST ARG_USES)
      file(CONFIGURE OUTPUT ${view}-guards/${header}
           CONTENT "#error \"${ARG_DIRECTORY} may not use ${library}\"\n")
    endif()
  endforeach()
  target_include_directories(${target} PRIVATE ${view}-guards)
endfunction()
