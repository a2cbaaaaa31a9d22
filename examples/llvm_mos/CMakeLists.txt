# A model in an llvm-mos program:
#   cmake -B build -DCMAKE_PREFIX_PATH=/path/to/llvm-mos && cmake --build build
cmake_minimum_required(VERSION 3.25)
project(sine_example LANGUAGES NONE)

find_program(NNC64 nnc64 REQUIRED)
find_program(MOS_CLANG mos-c64-clang REQUIRED)
set(model ${PROJECT_SOURCE_DIR}/../../models/sine/model.tflite)

# The model takes $50-$8F of the zero page, and -mreserve-zp keeps the compiler out of those 64 bytes.
add_custom_command(
  OUTPUT sine.h sine.c sine_kernels.s sine.ld
  COMMAND ${NNC64} emit ${model} -o . --name sine --toolchain llvm-mos --zero-page 0x50-0x8f
  DEPENDS ${model}
  VERBATIM)
add_custom_command(
  OUTPUT sine_example.prg
  COMMAND ${MOS_CLANG} -Os -mreserve-zp=64 -I. -o sine_example.prg ${PROJECT_SOURCE_DIR}/main.c sine.c
          sine_kernels.s sine.ld
  DEPENDS main.c sine.h sine.c sine_kernels.s sine.ld
  VERBATIM)
add_custom_target(sine_example ALL DEPENDS sine_example.prg)
