file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tilecast_library(model ${sources})
target_link_libraries(tilecast_model PUBLIC tilecast_base PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
tilecast_batch_together(cost plan closed_form)

file(GLOB specs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/hwspecs/*.json)
tilecast_embed(tilecast_model shipped_spec_files ${specs})
tilecast_embed(tilecast_model spec_default_files ${CMAKE_CURRENT_SOURCE_DIR}/hardware/defaults.json)
