# Helpers that give every target the same settings.

find_program(TILECAST_CCACHE ccache)
if(TILECAST_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${TILECAST_CCACHE})
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")  # assertions stay on

add_library(tilecast_settings INTERFACE)
target_include_directories(tilecast_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(tilecast_settings INTERFACE -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
                       $<$<BOOL:${TILECAST_WARNINGS_AS_ERRORS}>:-Werror>)

# tilecast_library(NAME sources...) makes the static library tilecast_NAME.
function(tilecast_library name)
  add_library(tilecast_${name} STATIC ${ARGN})
  target_link_libraries(tilecast_${name} PUBLIC tilecast_settings)
endfunction()

# tilecast_embed(TARGET FUNCTION files...) compiles text files into a target, so that a program works from any
# directory. It defines `std::span<const EmbeddedFile> tilecast::FUNCTION()`; see model/embedded.hpp.
function(tilecast_embed target function)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${source} -DFUNCTION=${function} "-DFILES=${ARGN}"
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${ARGN} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    VERBATIM)
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
endfunction()
