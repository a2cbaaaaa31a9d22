nnc64_test(import nnc64_fuzzing)
