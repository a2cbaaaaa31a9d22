# Inference under a raster interrupt, in ACME. The files are written to the folder that make runs in.
NNC64 ?= nnc64
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
MODEL ?= $(HERE)../../models/digits/model.tflite
# The raw bytes of one input; only the start of the file is used.
SAMPLE ?= $(dir $(MODEL))inputs.bin

raster.prg: $(HERE)raster.a net.prg sample.bin
	acme --format cbm --vicelabels raster.lbl -o $@ $<

net.prg: $(MODEL)
	$(NNC64) emit $< -o . --format blob --origin 0x4000 --zero-page 0x40-0x7f

sample.bin: $(SAMPLE)
	cp $< $@
