file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tilecast_library(sim ${sources})
target_link_libraries(tilecast_sim PUBLIC tilecast_model)
target_compile_options(tilecast_sim PRIVATE $<$<CONFIG:Release>:-O3>)  # inlines the loop over actions
set_target_properties(tilecast_sim PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)  # those are compiled at -O2
