find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tilecast_library(analysis ${sources})
target_link_libraries(tilecast_analysis PUBLIC tilecast_ops tilecast_sim Threads::Threads
                      PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
tilecast_batch_together(. evidence explore)
tilecast_embed(tilecast_analysis evidence_files ${CMAKE_CURRENT_SOURCE_DIR}/evidence/kinds.json)
