# Keeps the sanitize preset cheap. Instrumented code compiles several times slower when it is optimised, so only the
# inner loops are. The rest shares precompiled headers, and the benchmarks are left out.

set(common_headers <algorithm> <array> <cmath> <filesystem> <functional> <map> <memory> <optional> <ranges> <span>
                   <string> <variant> <vector> <fmt/format.h>)
foreach(target tilecast_model tilecast_analysis tilecast_report tilecast_store tilecast_validate tilecast)
  target_precompile_headers(${target} PRIVATE ${common_headers})
endforeach()
foreach(target test_model test_analysis test_cli test_report test_validate test_kernels)
  if(TARGET ${target})
    target_precompile_headers(${target} PRIVATE ${common_headers} ${PROJECT_SOURCE_DIR}/tests/support/catch.hpp)
  endif()
endforeach()

file(GLOB inner_loops CONFIGURE_DEPENDS sim/*.cpp model/engine/*.cpp model/plan/*.cpp fit/least_errors.cpp)
set_source_files_properties(${inner_loops} DIRECTORY sim model fit
                            PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)

target_link_options(tilecast PRIVATE -no-pie)  # the tests start it a thousand times, and relocating took half of each

set_property(DIRECTORY bench PROPERTY EXCLUDE_FROM_ALL ON)
set_property(TARGET tilecast_api PROPERTY EXCLUDE_FROM_ALL ON)  # only the installed library is tested
