; Fetches from a RAM Expansion Unit, and checks it. Call these between enter_banks and leave_banks.

port_with_io = $35

; reu_transfer: `dma` with its operands in line.
; In:       8 bytes after the JSR: reu_fetch or reu_store, C64 address (2), REU address (3), length (2)
; Clobbers: A, X, Y, N Z C V, `arguments` and the operands of `dma`
; Cycles:   about 160 more than `dma`
.segment "CODE"
reu_transfer:
        lda #8
        jsr take_arguments
        ldy #8
@next:  .passes 7
        lda (arguments),y
        sta dma_ram-2,y
        dey
        cpy #1
        bne @next
        lda (arguments),y
        jmp dma

reu_sum = zero_page + 12        ; 3 bytes

; reu_check: tests that an REU is there and holds the model's image.
; In:       equates reu_image_pages and reu_image_sum; reu_check_page, a page of RAM to read it through
; Out:      A = 0 if so, 1 without an REU, 2 with other contents; Z is set for 0
; Clobbers: X, Y, N C V, `arguments`, reu_sum
; Cycles:   about 7 for each byte of the image
reu_check:
        ldx #port_with_io
        stx processor_port
        lda #$55
@probe: sta reu_c64_address     ; without an REU, nothing keeps the value
        cmp reu_c64_address
        bne @probed
        asl
        bmi @probe
        lda #0
@probed:
        ldx #running_port
        stx processor_port
        tax
        beq @found
        lda #1
        rts

@found: sta reu_sum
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
        inc @address+1
        bne @more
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
