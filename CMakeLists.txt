cmake_minimum_required(VERSION 3.22)
project(tilecast VERSION 0.1.0 DESCRIPTION "A tile-level GPU simulator and performance model" LANGUAGES CXX)

option(TILECAST_TESTS "Build the tests" ON)
option(TILECAST_WARNINGS_AS_ERRORS "Stop at a compiler warning" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/targets.cmake)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_subdirectory(model)
add_subdirectory(kernels)
add_subdirectory(kernels/torch_runner)
add_subdirectory(store)
add_subdirectory(validate)
add_subdirectory(bench)

if(TILECAST_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
