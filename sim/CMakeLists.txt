file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tilecast_library(sim ${sources})
target_link_libraries(tilecast_sim PUBLIC tilecast_model)
