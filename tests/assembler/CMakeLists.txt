nnc64_test(assembler nnc64_assembler)
