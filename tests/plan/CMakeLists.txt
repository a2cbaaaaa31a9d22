nnc64_test(plan nnc64_plan nnc64_import nnc64_lower)
