# For add_subdirectory and FetchContent: gives ttlgen::TTL and ttlgen_add_library, and builds nothing.
cmake_minimum_required(VERSION 3.21)
project(ttlgen LANGUAGES NONE)

include(cmake/ttlgenConfig.cmake)
