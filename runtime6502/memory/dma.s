; DMA between the C64's RAM and a RAM Expansion Unit. The model defines running_port, the processor port
; while it runs, and longest_transfer, a power of two.

reu_command = $df01
reu_c64_address = $df02
reu_address = $df04
reu_length = $df07
reu_interrupt_mask = $df09
reu_address_control = $df0a
reu_trigger = $ff00

; Both commands wait for a write to reu_trigger, so that I/O can be switched out before the DMA starts.
reu_store = $80
reu_fetch = $81

dma_ram = zero_page + 2
dma_reu = zero_page + 4         ; 3 bytes
dma_bytes = zero_page + 7
dma_command = zero_page + 9
dma_burst = zero_page + 10

; For the worst case, a caller says `.given dma_most_bytes = N`. Each burst is charged an equal share of them,
; which with this default is a whole longest_transfer, as pauses need.
dma_most_bytes = 1 << 30
dma_most_bursts = (dma_most_bytes + longest_transfer - 2) / longest_transfer + 1

; dma: moves bytes in bursts that end on multiples of longest_transfer. That bounds the delay of an
;      interrupt, and keeps each burst clear of the multiples of 512 KB, where the REU's counter wraps.
; In:       A = reu_fetch or reu_store; dma_ram, dma_reu, dma_bytes (not 0)
; Out:      dma_reu is just past the last byte
; Clobbers: A, X, Y, N Z C V, dma_bytes, dma_command, dma_burst
; Cycles:   about 30, 140 for each burst and 1 for each byte
.segment "CODE"
dma:    sta dma_command
        lda #$35                ; I/O in, with no ROM
        sta $01
        lda dma_ram             ; the REU carries this on from burst to burst
        sta reu_c64_address
        lda dma_ram+1
        sta reu_c64_address+1
        lda #0
        sta reu_interrupt_mask
        sta reu_address_control

@burst: .passes dma_most_bursts
        lda dma_reu             ; X, A = the bytes before the next multiple, less 1
        sta reu_address
        and #<(longest_transfer - 1)
        eor #<(longest_transfer - 1)
        tax
        lda dma_reu+1
        sta reu_address+1
        and #>(longest_transfer - 1)
        eor #>(longest_transfer - 1)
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
@sized: stx dma_burst
        sty dma_burst+1
        stx reu_length
        sty reu_length+1
        lda dma_reu+2
        sta reu_address+2
        lda dma_command
        sta reu_command
        lda #running_port
        sta $01
        lda reu_trigger
        .cycles (dma_most_bytes + dma_most_bursts - 1) / dma_most_bursts
        sta reu_trigger

        clc
        txa
        adc dma_reu
        sta dma_reu
        tya
        adc dma_reu+1
        sta dma_reu+1
        bcc @rest
        inc dma_reu+2
@rest:  sec
        lda dma_bytes
        sbc dma_burst
        sta dma_bytes
        lda dma_bytes+1
        sbc dma_burst+1
        sta dma_bytes+1
        ora dma_bytes
        beq @done
        lda #$35
        sta $01
        bne @burst
@done:  rts
