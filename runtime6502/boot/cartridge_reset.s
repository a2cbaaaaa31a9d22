; The first code of an EasyFlash cartridge, at $FF00 in Ultimax mode. Leaving that mode takes this ROM
; away, so it only copies the starter to the stack page.
; Needs: cartridge_starter (runtime6502/boot/cartridge_start.s, assembled), cartridge_starter_bytes

        rti                             ; $FF00: the vectors of both interrupts point here

cartridge_reset:
        sei
        cld
        ldx #$ff
        txs
        lda #8                          ; wakes the VIC, which refreshes the RAM
        sta $d016
@wait:  sta $0100,x                     ; some RAM needs a moment after power-on
        dex
        bne @wait
@copy:  lda cartridge_starter,x
        sta $0100,x
        inx
        cpx #cartridge_starter_bytes
        bne @copy
        jmp $0102
