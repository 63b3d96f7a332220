# Installed as share/cmake/ttlgen, where CMake looks when the command is on the PATH. It leads to the real package.
find_program(TTLGEN_EXECUTABLE ttlgen REQUIRED NO_CMAKE_FIND_ROOT_PATH DOC "The ttlgen command"
             HINTS "${CMAKE_CURRENT_LIST_DIR}/../../.." PATH_SUFFIXES bin Scripts)
execute_process(COMMAND "${TTLGEN_EXECUTABLE}" --cmake-dir
                OUTPUT_VARIABLE _ttlgen_dir OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
include("${_ttlgen_dir}/ttlgenConfig.cmake")
unset(_ttlgen_dir)
