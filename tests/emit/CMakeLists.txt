nnc64_test(emit nnc64_runner nnc64_import nnc64_lower)
