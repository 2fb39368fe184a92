# Every batch reads the same headers of the standard library and fmt, so GCC compiles those once for each level of
# optimisation. A source still includes what it uses: -DTILECAST_UNITY=OFF, Clang and clang-tidy go without these.
set(tilecast_common_headers algorithm array bit cmath cstdint deque filesystem fstream functional limits map memory
    numeric optional set span sstream stdexcept string string_view tuple unordered_map utility variant vector
    fmt/format.h)

# The levels. Test code compiles several times faster unoptimised, and does little itself.
set(tilecast_hot_options -fno-math-errno)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  list(APPEND tilecast_hot_options -mstringop-strategy=libcall)  # `rep stos` is slow to clear a plan's structs
endif()
set(tilecast_cold_options $<$<CONFIG:Release>:-Og>)
set(tilecast_test_options -O0 -DCATCH_CONFIG_FAST_COMPILE)

# tilecast_precompile(LEVEL headers...) makes the target tilecast_LEVEL_headers, with the common headers and these.
function(tilecast_precompile level)
  if(NOT TILECAST_UNITY OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    return()
  endif()
  set(target tilecast_${level}_headers)
  set(headers ${tilecast_common_headers} ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "<\\0>")
  file(CONFIGURE OUTPUT no_code.cpp CONTENT "")
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/no_code.cpp)
  target_link_libraries(${target} PRIVATE tilecast_settings fmt::fmt)
  target_compile_options(${target} PRIVATE ${tilecast_${level}_options})
  target_precompile_headers(${target} PRIVATE ${headers})
endfunction()

# Compiles one source or batch of a target at a level. CMake's own REUSE_FROM allows a target only one header.
function(tilecast_compile_at level target source)
  set(of_source SOURCE ${source} TARGET_DIRECTORY ${target} APPEND PROPERTY)
  set_property(${of_source} COMPILE_OPTIONS ${tilecast_${level}_options})
  set(headers tilecast_${level}_headers)
  get_target_property(disabled ${target} DISABLE_PRECOMPILE_HEADERS)
  if(disabled OR NOT TARGET ${headers})
    return()
  endif()
  get_target_property(built ${headers} BINARY_DIR)
  set(header ${built}/CMakeFiles/${headers}.dir/cmake_pch.hxx)
  set_property(${of_source} COMPILE_OPTIONS -fPIC -Winvalid-pch -include ${header})
  set_property(${of_source} COMPILE_DEFINITIONS $<TARGET_PROPERTY:${headers},COMPILE_DEFINITIONS>)
  set_property(${of_source} OBJECT_DEPENDS ${header}.gch)
  add_dependencies(${target} ${headers})
endfunction()
