file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tilecast_library(base ${sources})
target_link_libraries(tilecast_base PRIVATE fmt::fmt ICU::i18n ICU::uc nlohmann_json::nlohmann_json)
tilecast_batch_together(. input records)
