nnc64_test(media nnc64_media nnc64_simulator nnc64_vice)
