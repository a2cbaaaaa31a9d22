; Checks a RAM Expansion Unit. Call this between enter_banks and leave_banks.

reu_sum = zero_page + 13        ; 3 bytes

; reu_check: tests that an REU is there, is large enough and holds the model's image.
; In:       equates: reu_image_pages and reu_image_sum; reu_table_pages, of which only one in reu_table_stride
;           counts; reu_check_page, a page of RAM to read them through; reu_probe, an address that a unit of
;           half the size lacks, or 0; reu_probe_byte, which is not the image's first
; Out:      A = 0 if so, 1 without an REU, 2 otherwise; Z is set for 0
; Clobbers: X, Y, N C V, `arguments`, reu_sum and the operands of `dma`
; Cycles:   about 8 for each byte that counts
.segment "CODE"
reu_check:
        ldy $01
        tya
        ora #dma_hides_io
        sta $01
        lda #$55
@probe: sta reu_c64_address     ; without an REU, nothing keeps the value
        cmp reu_c64_address
        bne @probed
        asl
        bmi @probe
        lda #0
@probed:
        sty $01
        tax
        beq @found
        lda #1
        rts

; A unit that is too small either loses these two bytes, or repeats its addresses and so spoils the image.
@found: lda #reu_probe <> 0
        beq @large
        jsr reu_transfer
        .byte reu_store
        .word @marks, reu_probe & $ffff
        .byte reu_probe >> 16
        .word 2
        jsr reu_transfer
        .byte reu_fetch
        .word reu_check_page, reu_probe & $ffff
        .byte reu_probe >> 16
        .word 2
        lda reu_check_page
        eor @marks
        bne @small
        lda reu_check_page+1
        eor @marks+1
        beq @large
@small: lda #2
        rts
@marks: .byte reu_probe_byte, reu_probe_byte ^ $5a

@large: sta reu_sum
        sta reu_sum+1
        sta reu_sum+2
        sta @address+1
        sta @address+2
@page:  jsr reu_transfer
        .byte reu_fetch
        .word reu_check_page
@address:
        .byte 0, 0, 0
        .word 256
        lda reu_sum             ; any one wrong byte changes this running XOR
        ldy #31
@row:
.repeat 8, column
        eor reu_check_page + 32 * column,y
.endrepeat
        cmp #$80
        rol
        dey
        bpl @row
        sta reu_sum
        clc                     ; and its sum over the pages tells their order
        adc reu_sum+1
        sta reu_sum+1
        adc reu_sum+2
        sta reu_sum+2
        lda @address+1
        cmp #<reu_table_pages
        lda @address+2
        sbc #>reu_table_pages
        lda #reu_table_stride
        bcc @step
        lda #0                  ; the carry makes it 1
@step:  adc @address+1
        sta @address+1
        bcc @more
        inc @address+2
@more:  lda @address+1
        cmp #<reu_image_pages
        bne @page
        lda @address+2
        cmp #>reu_image_pages
        bne @page

        ldx #2
@byte:  lda reu_sum,x
        cmp @expected,x
        bne @wrong
        dex
        bpl @byte
        lda #0
        rts
@wrong: lda #2
        rts
@expected:
        .dword reu_image_sum
