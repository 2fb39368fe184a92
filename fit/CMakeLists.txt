find_package(Boost CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX /main.cpp$)
tilecast_library(fit ${sources})
target_link_libraries(tilecast_fit PUBLIC tilecast_analysis PRIVATE Boost::headers fmt::fmt)

add_executable(tilecast-fit main.cpp)
target_link_libraries(tilecast-fit PRIVATE tilecast_fit tilecast_report fmt::fmt)
target_compile_definitions(tilecast-fit PRIVATE TILECAST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
