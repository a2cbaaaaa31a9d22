# find_package(nnc64) gives the program nnc64::nnc64 and this function:
#
#   nnc64_add_model(TARGET MODEL [NAME name] [OPTIONS option...])
#
# Compiles the .tflite file MODEL into TARGET, a C64 program built by llvm-mos or cc65, whose sources can
# then include "name.h" (net.h by default). OPTIONS go to `nnc64 emit`.
cmake_policy(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/nnc64-targets.cmake)

# The linker's flags depend on the model, so it is compiled while CMake configures, and again when it changes.
function(nnc64_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" NAME OPTIONS)
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "nnc64_add_model: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT DEFINED arg_NAME)
    set(arg_NAME net)
  endif()
  set(toolchain llvm-mos)
  if(CMAKE_C_COMPILER MATCHES "cl65$")
    set(toolchain cc65)
  endif()
  get_filename_component(model "${model}" ABSOLUTE)
  get_target_property(nnc64 nnc64::nnc64 LOCATION)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}_${arg_NAME}")
  set(stem "${folder}/${arg_NAME}")

  execute_process(COMMAND "${nnc64}" emit "${model}" -o "${folder}" --name ${arg_NAME} --toolchain ${toolchain}
                          ${arg_OPTIONS}
                  OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${model}" "${nnc64}")

  # Both C compilers assemble too, so the project need not enable ASM.
  add_custom_command(OUTPUT "${stem}_kernels.o"
                     COMMAND "${CMAKE_C_COMPILER}" -c -o "${stem}_kernels.o" "${stem}_kernels.s"
                     DEPENDS "${stem}_kernels.s" VERBATIM)
  target_sources(${target} PRIVATE "${stem}.c" "${stem}_kernels.o")
  target_include_directories(${target} PRIVATE "${folder}")
  if(toolchain STREQUAL cc65)
    _nnc64_link_with_cc65(${target} "${stem}")
  else()
    _nnc64_link_with_llvm_mos(${target} "${stem}")
  endif()
endfunction()

# A program has one linker configuration: the first model's.
function(_nnc64_link_with_cc65 target stem)
  get_target_property(configured ${target} NNC64_CONFIGURATION)
  if(NOT configured)
    set_target_properties(${target} PROPERTIES NNC64_CONFIGURATION "${stem}.cfg")
    target_link_options(${target} PRIVATE "-C${stem}.cfg")
  endif()
endfunction()

# The header's first line is the command that builds the model. Of several, the largest reservation counts.
function(_nnc64_link_with_llvm_mos target stem)
  file(STRINGS "${stem}.h" command LIMIT_COUNT 1)
  string(REGEX MATCH "-mreserve-zp=([0-9]+)" flag "${command}")
  get_target_property(reserved ${target} NNC64_RESERVED_ZERO_PAGE)
  if(NOT reserved OR CMAKE_MATCH_1 GREATER reserved)
    set_target_properties(${target} PROPERTIES NNC64_RESERVED_ZERO_PAGE ${CMAKE_MATCH_1})
  endif()
  target_link_options(${target} PRIVATE "-mreserve-zp=$<TARGET_PROPERTY:NNC64_RESERVED_ZERO_PAGE>")
  if(command MATCHES " -T ")
    target_link_options(${target} PRIVATE "-T${stem}.ld")
  else()
    target_link_options(${target} PRIVATE "${stem}.ld")
  endif()
endfunction()
