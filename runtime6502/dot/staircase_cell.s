; prepare_for_cells: sets the REU up to fetch A bytes to staircase_cell, again and again.
; Clobbers: A, N Z
; Cycles:   36

reu_fetch_at_once = $91
reu_fetch_and_reload = $b1      ; afterwards the addresses and the length are as before

.segment "CODE"
prepare_for_cells:
        sta reu_length
        lda #<staircase_cell
        sta reu_c64_address
        lda #>staircase_cell
        sta reu_c64_address+1
        lda #0
        sta reu_length+1
        sta reu_address_control
        rts

staircase_cell:
        .res 128
