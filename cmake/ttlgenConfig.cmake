# The ttlgen package. docs/build-systems.md describes it.
#
#   ttlgen::TTL   the ready-made Tensor Tiling Library, which needs no Python
#   ttlgen_add_library(NAME [STATIC | SHARED | OBJECT] [NO_LIBM] [NO_OPENMP] [NO_OPENCL] SPECS SPEC...)

cmake_policy(VERSION 3.21...3.31)

if(NOT TARGET ttlgen::TTL)
  cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH _ttlgen_root)
  add_library(ttlgen::TTL INTERFACE IMPORTED GLOBAL)
  target_include_directories(ttlgen::TTL INTERFACE "${_ttlgen_root}/out")
  unset(_ttlgen_root)
endif()

function(ttlgen_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "NO_LIBM;NO_OPENMP;NO_OPENCL" "" "SPECS")
  set(type ${arg_UNPARSED_ARGUMENTS})
  if(NOT arg_SPECS OR NOT "${type}" MATCHES "^(STATIC|SHARED|OBJECT|)$")
    list(JOIN ARGV " " given)
    message(FATAL_ERROR "Found ttlgen_add_library(${given}); expected "
                        "ttlgen_add_library(NAME [STATIC | SHARED | OBJECT] [NO_LIBM] [NO_OPENMP] [NO_OPENCL] SPECS SPEC...)")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/ttlgen/${name}")
  _ttlgen_generate(${name} "${folder}" "${arg_SPECS}" outputs libraries)
  if(CMAKE_SYSTEM_NAME STREQUAL "Generic") # bare metal, where the checks for packages cannot link, and may pass in error
    set(arg_NO_OPENMP TRUE)
  endif()

  # NAME.cl has its launcher in NAME_cl.c, which joins the library only if there is an OpenCL to link.
  set(sources ${outputs})
  list(FILTER sources INCLUDE REGEX "\\.c$")
  list(FILTER outputs INCLUDE REGEX "/kernels/[^/]+\\.cl$")
  list(TRANSFORM outputs REPLACE "\\.cl$" "_cl.c" OUTPUT_VARIABLE launchers)
  if(launchers AND NOT arg_NO_OPENCL)
    find_package(OpenCL)
  endif()
  if(launchers AND (arg_NO_OPENCL OR NOT OpenCL_FOUND))
    list(REMOVE_ITEM sources ${launchers})
    set(launchers "")
  endif()

  if(sources)
    if(NOT CMAKE_C_COMPILER_LOADED)
      message(FATAL_ERROR "${name} is written in C; add C to the languages in project()")
    endif()
    add_library(${name} ${type} ${sources})
    target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folder}>")
    target_compile_features(${name} PRIVATE c_std_11)
    # These follow the project's own flags, and undo any that would change results.
    target_compile_options(${name} PRIVATE "$<$<NOT:$<CONFIG:Debug,MinSizeRel>>:-O3>"
                           -fno-fast-math -ffp-contract=off -fno-math-errno)
    if("m" IN_LIST libraries AND NOT arg_NO_LIBM)
      target_link_libraries(${name} PRIVATE $<$<NOT:$<PLATFORM_ID:Windows>>:m>)
    endif()
    if("OpenMP" IN_LIST libraries AND NOT arg_NO_OPENMP)
      find_package(OpenMP COMPONENTS C)
      if(OpenMP_C_FOUND)
        target_link_libraries(${name} PRIVATE OpenMP::OpenMP_C)
      endif()
    endif()
    if(launchers)
      target_link_libraries(${name} PUBLIC OpenCL::OpenCL)
    endif()
  else()
    add_library(${name} INTERFACE)
    target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${folder}>")
  endif()
  add_dependencies(${name} ${name}_generate)
  set_target_properties(${name} PROPERTIES TTLGEN_OUTPUT_DIRECTORY "${folder}")
endfunction()

# Adds the target NAME_generate, which keeps the folder up to date. Sets `result` to the files in it, and `linked` to
# the libraries that they may call.
function(_ttlgen_generate name folder specs result linked)
  # The hints lead from site-packages to the command that was installed with this file. It runs on the host.
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  find_program(TTLGEN_EXECUTABLE ttlgen REQUIRED NO_CMAKE_FIND_ROOT_PATH DOC "The ttlgen command"
               HINTS "${here}/../../../../../bin" "${here}/../../../../Scripts" "${here}/../.venv/bin")

  set(command "${TTLGEN_EXECUTABLE}" generate -o "${folder}")
  foreach(spec IN LISTS specs)
    cmake_path(ABSOLUTE_PATH spec)
    list(APPEND command "${spec}")
  endforeach()

  # The specs decide which files there are, so an edit to one must configure again.
  _ttlgen_lines(inputs ${command} --list-inputs)
  _ttlgen_lines(outputs ${command} --list)
  _ttlgen_lines(support ${command} --list-support) # no other rule writes to this folder
  _ttlgen_lines(libraries ${command} --list-libraries)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs} "${TTLGEN_EXECUTABLE}")

  # The outputs are by-products, so that those which did not change are not compiled again.
  set(stamp "${folder}/.ttlgen/stamp")
  add_custom_command(
    OUTPUT "${stamp}"
    BYPRODUCTS ${outputs} ${support}
    COMMAND ${command} --depfile "${stamp}.d" --depfile-target "${stamp}"
    COMMAND "${CMAKE_COMMAND}" -E touch "${stamp}"
    # With Makefiles, CMake adds each depfile to this list. An input that is gone would make every build generate.
    COMMAND "${CMAKE_COMMAND}" -E rm -f "CMakeFiles/${name}_generate.dir/compiler_depend.internal"
    DEPENDS "${TTLGEN_EXECUTABLE}"
    DEPFILE "${stamp}.d"
    COMMENT "Running ttlgen for ${name}"
    VERBATIM)
  add_custom_target(${name}_generate DEPENDS "${stamp}")
  set(${result} "${outputs}" PARENT_SCOPE)
  set(${linked} "${libraries}" PARENT_SCOPE)
endfunction()

function(_ttlgen_lines result)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE lines OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" lines "${lines}")
  set(${result} "${lines}" PARENT_SCOPE)
endfunction()
