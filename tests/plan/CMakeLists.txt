nnc64_test(plan nnc64_import nnc64_runner)
