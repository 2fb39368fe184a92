set(Boost_USE_STATIC_LIBS ${TILECAST_PORTABLE})
find_package(Boost CONFIG REQUIRED COMPONENTS program_options)

tilecast_library(arguments arguments.cpp)
target_link_libraries(tilecast_arguments PUBLIC tilecast_analysis PRIVATE Boost::program_options fmt::fmt)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX /arguments.cpp$)
add_executable(tilecast ${sources})
target_link_libraries(tilecast PRIVATE tilecast_validate tilecast_report tilecast_arguments fmt::fmt)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS TILECAST_VERSION="${PROJECT_VERSION}")
