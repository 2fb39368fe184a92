# Keeps the sanitize preset cheap. Clang compiles instrumented code in half of GCC's time. The libraries in which the
# tests spend their time are optimised, with the quick code generator, and the benchmarks are left out.

foreach(library base model triton ops sim analysis report store validate)
  target_compile_options(tilecast_${library} PRIVATE -O1 -fno-sanitize=object-size "SHELL:-mllvm -fast-isel")
endforeach()

target_link_options(tilecast PRIVATE -no-pie)  # the tests start it a thousand times, and relocating took half of each

set_property(DIRECTORY bench PROPERTY EXCLUDE_FROM_ALL ON)
set_property(TARGET tilecast_api PROPERTY EXCLUDE_FROM_ALL ON)  # only the installed library is tested

# Clang finds deprecated calls inside GCC's own std::stable_sort.
target_compile_options(tilecast_settings INTERFACE -Wno-deprecated-declarations)

# The fuzzers take the same objects, with counters on the branches of those that read input.
foreach(library base model triton ops analysis network)
  target_compile_options(tilecast_${library} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
endforeach()
add_subdirectory(tests/fuzz/libfuzzer)
