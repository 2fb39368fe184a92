set(Boost_USE_STATIC_LIBS ${TILECAST_PORTABLE})
find_package(Boost CONFIG REQUIRED COMPONENTS program_options)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tilecast ${sources})
target_link_libraries(tilecast PRIVATE tilecast_stored_commands Boost::program_options fmt::fmt)
set_source_files_properties(arguments.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # Boost is slow to compile
target_compile_definitions(tilecast PRIVATE TILECAST_VERSION="${PROJECT_VERSION}")
