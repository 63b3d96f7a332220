# cmake -B build -Dttlgen_DIR="$(ttlgen --cmake-dir)" && cmake --build build && build/demo
cmake_minimum_required(VERSION 3.21)
project(demo LANGUAGES C)

find_package(ttlgen 0.1 REQUIRED NO_CMAKE_FIND_ROOT_PATH)
ttlgen_add_library(brighten SPECS specs/brighten.yaml)
ttlgen_add_library(slope SPECS specs/slope.yaml)

add_executable(demo main.c)
target_link_libraries(demo PRIVATE brighten slope)
