# Pong against a network, in ACME. The files are written to the folder that make runs in.
NNC64 ?= nnc64
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
MODEL ?= $(HERE)opponent.tflite

pong.prg: $(HERE)pong.a $(HERE)display.a net.prg
	acme --format cbm --vicelabels pong.lbl -I $(HERE) -o $@ $<

net.prg: $(MODEL)
	$(NNC64) emit $< -o . --format blob --origin 0x4000 --zero-page 0x22-0x8f --head argmax

# A new opponent, for `make MODEL=trained.tflite`. It needs Python with numpy and onnx.
trained.tflite: $(HERE)train.py
	python3 $<
	$(NNC64) quantize trained.onnx --calibrate situations.npy -o $@
