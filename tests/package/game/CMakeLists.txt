cmake_minimum_required(VERSION 3.25)
project(game C)

find_package(nnc64 0.1 REQUIRED)

add_executable(game main.c)
nnc64_add_model(game ${MODELS}/sine/model.tflite NAME sine)
nnc64_add_model(game ${MODELS}/sine/model.tflite NAME small OPTIONS --optimize size --zero-page 0x50-0x8f)
