file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tilecast_library(validate ${sources})
target_link_libraries(tilecast_validate PUBLIC tilecast_store PRIVATE fmt::fmt)
