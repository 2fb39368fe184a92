# Helpers that give every target the same settings.

find_program(TILECAST_CCACHE ccache)
if(TILECAST_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Paths are taken from the checkout's root, so that another checkout, or pip's copy, finds the same objects.
  # The sloppiness is what ccache needs to keep objects that use a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_SLOPPINESS=pch_defines,time_macros
                                  ${TILECAST_CCACHE})
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")  # assertions stay on
set(CMAKE_POSITION_INDEPENDENT_CODE ON)  # the Python module, and a user's shared library, take the same objects

add_library(tilecast_settings INTERFACE)
target_include_directories(tilecast_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(tilecast_settings INTERFACE -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
                       $<$<BOOL:${TILECAST_WARNINGS_AS_ERRORS}>:-Werror>
                       -fno-semantic-interposition -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=
                       $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=524288>)  # GCC collects its garbage less often

# tilecast_library(NAME sources...) makes the static library tilecast_NAME.
function(tilecast_library name)
  add_library(tilecast_${name} STATIC ${ARGN})
  target_link_libraries(tilecast_${name} PUBLIC tilecast_settings)
endfunction()

# tilecast_embed(TARGET FUNCTION files...) compiles text files into a target, so that a program works from any
# directory. It defines `std::span<const EmbeddedFile> tilecast::FUNCTION()`; see base/embedded.hpp.
# The source is written while configuring, since a rule would make the target wait for all the libraries that it links.
function(tilecast_embed target function)
  set(entries "")
  foreach(path IN LISTS ARGN)
    file(READ ${path} text)
    cmake_path(GET path FILENAME name)
    string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"sv},\n")
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/embedded.cpp.in ${source} @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
endfunction()
