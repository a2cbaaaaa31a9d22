; The benchmark harness: nothing but the model runs from nnc64_ready to nnc64_done.

; harness_run: quietens the machine, then calls harness_callee for ever.
; In:       harness_callee = the address of the function to time
; Cycles:   6 between the labels, for the JSR, besides the function's own
.segment "CODE"
harness_run:
        jsr run_stop_resets
        sei
        lda #$0b                ; a blank screen takes no cycles from the CPU ...
        sta $d011
        ldx #2                  ; ... from the next frame on, so see two frames begin
@upper: bit $d011
        bpl @upper
@lower: bit $d011
        bmi @lower
        dex
        bne @upper
nnc64_ready:
        jsr $ffff
nnc64_done:
        jmp nnc64_ready

harness_callee = nnc64_ready + 1
