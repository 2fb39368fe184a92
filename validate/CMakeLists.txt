file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tilecast_library(validate ${sources})
target_link_libraries(tilecast_validate PUBLIC tilecast_analysis tilecast_store PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
tilecast_embed(tilecast_validate reference_microbenchmarks recorded/h100/microbenchmarks.json)

# Stored runs name the commit too, so that errors can be followed from one to the next.
set(version ${PROJECT_VERSION})
set(head_log ${PROJECT_SOURCE_DIR}/.git/logs/HEAD)
if(EXISTS ${head_log})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${head_log})
  execute_process(COMMAND git rev-parse --short HEAD WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(commit)
    string(APPEND version +${commit})
  endif()
endif()
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS TILECAST_VERSION="${version}")

# `validate --replay` finds the recordings beside the program.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/recorded ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tilecast-recorded SYMBOLIC)
