; DMA between the C64's RAM and a RAM Expansion Unit. The model defines running_port, the processor port
; while it runs, and longest_transfer, a power of two. The code has the same length with any port.

reu_command = $df01
reu_c64_address = $df02
reu_address = $df04
reu_length = $df07
reu_interrupt_mask = $df09
reu_address_control = $df0a

reu_store = $80
reu_fetch = $81
reu_fill = $c0                  ; stores one byte of RAM again and again

dma_ram = zero_page + 2
dma_reu = zero_page + 4         ; 3 bytes
dma_bytes = zero_page + 7
dma_command = zero_page + 9
dma_stretch = zero_page + 10
dma_port = zero_page + 12

; With I/O switched out, a command waits for a write to $FF00, so that the DMA can reach the RAM under I/O.
; Otherwise it starts at once, and the write goes nowhere.
dma_hides_io = running_port = $34
dma_trigger = dma_port + dma_hides_io * ($ff00 - dma_port)
dma_is_gentle = longest_transfer < 256
dma_longest_stretch = longest_transfer * (1 + 255 * dma_is_gentle)

; For the worst case, a caller says `.given dma_most_bytes = N`.
dma_most_bytes = 1 << 30
dma_most_stretches = (dma_most_bytes + dma_longest_stretch - 2) / dma_longest_stretch + 1
dma_bytes_in_stretch = dma_longest_stretch + (dma_most_bytes < dma_longest_stretch) * (dma_most_bytes - dma_longest_stretch)

; dma: moves bytes in stretches that end on multiples of dma_longest_stretch, and so never cross a multiple
;      of 512 KB, where the REU's counter wraps. A stretch is one burst, or up to 256 short ones, between which
;      interrupts are served.
; In:       A = reu_fetch, reu_store or reu_fill; dma_ram, dma_reu, dma_bytes (not 0)
; Out:      dma_reu is just past the last byte
; Clobbers: A, X, Y, N Z C V, dma_bytes, dma_command, dma_stretch, dma_port
; Cycles:   about 200 for each stretch, 40 for each short burst and 1 for each byte
.segment "CODE"
dma:    tax
        and #$81
        ora #$10 - $10 * dma_hides_io
        sta dma_command
        lda $01
        sta dma_port
        ora #dma_hides_io
        sta $01
        txa
        and #$40
        asl
        sta reu_address_control
        lda #0
        sta reu_interrupt_mask
        lda dma_ram             ; the REU carries this on from burst to burst
        sta reu_c64_address
        lda dma_ram+1
        sta reu_c64_address+1

@stretch:
        .passes dma_most_stretches
        lda dma_reu+2
        sta reu_address+2
        lda dma_reu             ; X, Y = the bytes before the next multiple, less 1
        sta reu_address
        and #<(dma_longest_stretch - 1)
        eor #<(dma_longest_stretch - 1)
        tax
        lda dma_reu+1
        sta reu_address+1
        and #>(dma_longest_stretch - 1)
        eor #>(dma_longest_stretch - 1)
        tay
        cpx dma_bytes
        sbc dma_bytes+1
        bcc @whole
        ldx dma_bytes
        ldy dma_bytes+1
        bcs @sized
@whole: inx
        bne @sized
        iny
@sized: stx dma_stretch
        sty dma_stretch+1

.if dma_is_gentle
        txa                     ; with n = the bytes less 1, the first burst takes n mod longest_transfer + 1
        bne :+
        dey
:       dex
        tya
.repeat 8, bit
.if (128 >> bit) >= longest_transfer
        pha
        txa
        and #128 >> bit
        cmp #1
        pla
        rol
.endif
.endrepeat
        pha                     ; and n / longest_transfer whole ones follow
        txa
        and #longest_transfer - 1
        tay
        iny
        pla
        tax
        inx
        lda #0
        sta reu_length+1
@burst: .passes (dma_bytes_in_stretch + longest_transfer - 1) / longest_transfer
        lda dma_port
        ora #dma_hides_io
        sta $01
        sty reu_length
        .cycles longest_transfer
.else
        stx reu_length
        sty reu_length+1
        .cycles (dma_most_bytes + dma_most_stretches - 1) / dma_most_stretches
.endif
        lda dma_command
        sta reu_command
        lda dma_port
        sta $01
        lda a:dma_trigger
        sta a:dma_trigger
.if dma_is_gentle
        ldy #longest_transfer
        dex
        bne @burst
.endif

        clc
        lda dma_reu
        adc dma_stretch
        sta dma_reu
        lda dma_reu+1
        adc dma_stretch+1
        sta dma_reu+1
        bcc @rest
        inc dma_reu+2
@rest:  sec
        lda dma_bytes
        sbc dma_stretch
        sta dma_bytes
        lda dma_bytes+1
        sbc dma_stretch+1
        sta dma_bytes+1
        ora dma_bytes
        beq @done
        lda dma_port
        ora #dma_hides_io
        sta $01
        jmp @stretch
@done:  rts
