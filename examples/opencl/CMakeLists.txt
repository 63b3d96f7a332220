# cmake -B build -Dttlgen_DIR="$(ttlgen --cmake-dir)" && cmake --build build && build/launch
cmake_minimum_required(VERSION 3.21)
project(launch LANGUAGES C)

find_package(OpenCL REQUIRED)
find_package(ttlgen REQUIRED NO_CMAKE_FIND_ROOT_PATH)
ttlgen_add_library(kernels SPECS kernels.yaml)

add_executable(launch main.c)
target_link_libraries(launch PRIVATE kernels)
