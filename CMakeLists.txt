cmake_minimum_required(VERSION 3.25)
project(nnc64 VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Compiles quantized TensorFlow Lite models for the Commodore 64")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2" CACHE STRING "" FORCE)

option(NNC64_TESTS "Build the tests" ON)

# Fused multiply-adds would round scale arithmetic differently from TFLM.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 warns of overlaps inside std::string that cannot happen, and of copying an empty std::optional.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()
# The scripts in tools/ pass -DCMAKE_UNITY_BUILD=ON, which halves a first build: each folder is then one unit.
# GCC takes its sources for headers, and one file's constants are in scope in the next.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
if(CMAKE_UNITY_BUILD)
  add_compile_options(-Wno-shadow "$<$<CXX_COMPILER_ID:GNU>:-Wshadow=local;-Wno-subobject-linkage>")
endif()
include_directories(${PROJECT_SOURCE_DIR})

find_package(fmt REQUIRED)
include(cmake/targets.cmake)

nnc64_add_folders(compiler)
nnc64_add_folders(tools)
if(NNC64_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  nnc64_add_folders(tests)
endif()

include(cmake/package.cmake)
