# Two models in one cc65 program. The files are written to the folder that make runs in.
NNC64 ?= nnc64
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
MODELS ?= $(HERE)../../models

two_models.prg: $(HERE)main.c sine.c digits.c
	cl65 -t c64 -O -I . -c -o main.o $<
	cl65 -t c64 -O -C sine.cfg -o $@ main.o sine.c sine_kernels.s digits.c digits_kernels.s

# Neither model keeps anything in the zero page between calls, so both can have the same range.
%.c: $(MODELS)/%/model.tflite
	$(NNC64) emit $< -o . --name $* --toolchain cc65
