# Uses the ready-made TTL headers, so it needs no Python:
#   cmake -B build -Dttlgen_DIR=../../cmake && cmake --build build && build/invert
cmake_minimum_required(VERSION 3.21)
project(invert LANGUAGES C)

find_package(ttlgen REQUIRED NO_CMAKE_FIND_ROOT_PATH)

add_executable(invert main.c)
target_compile_definitions(invert PRIVATE TTL_TARGET=c)
target_link_libraries(invert PRIVATE ttlgen::TTL)
