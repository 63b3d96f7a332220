# `cmake --workflow --preset m55` builds this and runs it under qemu. With no toolchain file, it builds for the PC.
cmake_minimum_required(VERSION 3.25)
project(camera LANGUAGES C)

find_package(ttlgen 0.1 REQUIRED NO_CMAKE_FIND_ROOT_PATH HINTS ../../cmake)
ttlgen_add_library(kernels NO_LIBM NO_OPENMP SPECS kernels.yaml)
target_include_directories(kernels PRIVATE .) # for dma.h

add_executable(camera main.c dma.c)
target_link_libraries(camera PRIVATE kernels)
if(CMAKE_CROSSCOMPILING)
  target_sources(camera PRIVATE board.c)
  target_link_options(camera PRIVATE -T "${CMAKE_CURRENT_SOURCE_DIR}/board.ld"
                      LINKER:--gc-sections,--print-memory-usage)
  target_link_libraries(camera PRIVATE gcc)
endif()

add_custom_target(run COMMAND camera VERBATIM)
