# What needs no CUDA: the request loop, cases, timing rules, output comparison and the disk cache.
file(GLOB core CONFIGURE_DEPENDS core/*.cpp)
tilecast_library(kernels_core ${core})
target_link_libraries(tilecast_kernels_core PUBLIC nlohmann_json::nlohmann_json)

option(TILECAST_CUDA "Build the CUDA runner where the toolkit is found" ON)
if(TILECAST_CUDA)
  find_package(CUDAToolkit 12.8 QUIET)
endif()
if(NOT TARGET CUDA::cudart_static OR NOT TARGET CUDA::nvrtc OR NOT TARGET CUDA::cupti OR NOT TARGET CUDA::cublasLt)
  message(STATUS "tilecast-runner is left out: it needs CUDA 12.8 or later with NVRTC, CUPTI and cuBLASLt")
  return()
endif()
find_package(Threads REQUIRED)

# Device code is text here. NVRTC compiles it when a case asks for it.
file(GLOB_RECURSE device CONFIGURE_DEPENDS *.cu *.cuh)
file(GLOB host CONFIGURE_DEPENDS cuda/*.cpp ops/*.cpp microbench/*.cpp)
tilecast_library(kernels ${host})
tilecast_embed(tilecast_kernels device_sources ${device})
target_link_libraries(tilecast_kernels PUBLIC tilecast_kernels_core CUDA::cudart_static
                      PRIVATE CUDA::nvrtc CUDA::cupti CUDA::cublasLt Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB runner CONFIGURE_DEPENDS runner/*.cpp)
add_executable(tilecast-runner ${runner})
target_link_libraries(tilecast-runner PRIVATE tilecast_kernels)
set_target_properties(tilecast-runner PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
