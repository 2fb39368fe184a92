find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tilecast_library(analysis ${sources})
target_link_libraries(tilecast_analysis PUBLIC tilecast_model Threads::Threads
                      PRIVATE $<TARGET_NAME_IF_EXISTS:tilecast_sim> fmt::fmt)
