nnc64_test(transform nnc64_transform)
