; Whole numbers for the plainest screen, in far fewer bytes than C takes for them. Uses no zero page.

brief_chrout = $ffd2

.segment "CODE"

; brief_print_value: prints a space and a number.
; In:       A (low), X (high) = -255 to 255
brief_print_value:
        sta brief_number
        txa
        pha
        lda #' '
        jsr brief_chrout
        pla
        beq @positive
        lda #'-'
        jsr brief_chrout
        lda #0
        sec
        sbc brief_number
        sta brief_number
        lda #0
@positive:
        sta brief_number+1
brief_print_number:
        lda #10
        jsr brief_divide
        pha
        lda brief_number
        ora brief_number+1
        beq @last
        jsr brief_print_number
@last:  pla
        ora #'0'
        jmp brief_chrout

; brief_print_seconds: prints timer_cycles as seconds, to within 1%. One is 30 times 32,768 cycles on a PAL
; machine, and 31 times on an NTSC one.
brief_print_seconds:
        lda timer_cycles+2
        asl a
        sta brief_number
        lda timer_cycles+3
        rol a
        sta brief_number+1
        jsr timer_is_pal
        eor #31
        jsr brief_divide
        cmp #15
        bcc brief_print_number
        inc brief_number
        bne brief_print_number
        inc brief_number+1
        bne brief_print_number

; Divides brief_number by A, and leaves the remainder in A.
brief_divide:
        sta brief_divisor
        lda #0
        ldx #16
@bit:   asl brief_number
        rol brief_number+1
        rol a
        cmp brief_divisor
        bcc @next
        sbc brief_divisor
        inc brief_number
@next:  dex
        bne @bit
        rts

brief_number:   .word 0
brief_divisor:  .byte 0
