nnc64_library(simulator nnc64_support)

# Every test waits for the simulator, so it is optimised in every build type.
target_compile_options(nnc64_simulator PRIVATE -O2)
