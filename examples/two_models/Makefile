# Two models in one cc65 program. The files are written to the folder that make runs in.
NNC64 ?= nnc64
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
MODELS ?= $(HERE)../../models

two_models.prg: $(HERE)main.c $(HERE)kernels.s sine.c digits.c
	cl65 -t c64 -O -I . -c -o main.o $<
	ca65 -t c64 -I . -o kernels.o $(HERE)kernels.s
	cl65 -t c64 -O -C sine.cfg -o $@ main.o sine.c digits.c kernels.o

# Neither model keeps anything in the zero page between calls, so both can have the same range.
%.c: $(MODELS)/%/model.tflite
	$(NNC64) emit $< -o . --name $* --toolchain cc65
