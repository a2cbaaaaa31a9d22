nnc64_test(samples nnc64_samples)
