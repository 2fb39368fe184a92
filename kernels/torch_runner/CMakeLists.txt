# `tilecast` finds the PyTorch runner beside itself. It needs Python only when it runs.
file(GLOB modules CONFIGURE_DEPENDS *.py)
foreach(module IN LISTS modules)
  file(RELATIVE_PATH name ${CMAKE_CURRENT_SOURCE_DIR} ${module})
  configure_file(${module} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/torch_runner/${name} COPYONLY)
endforeach()
configure_file(tilecast-torch-runner ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tilecast-torch-runner COPYONLY)
