; The sampler's passes over the logits. A token's level is its byte at levels_address, with level_sign_bit
; flipped. The token at hand is Y + 256 * level_page. None of this uses zero page.

level_last_page = (text_tokens - 1) / 256

.segment "CODE"

; find_top_level
; Out:      top_level; A, X = the first token that has it
; Clobbers: Y
find_top_level:
        jsr level_rewind
        sty top_level
        sty level_best
        sty level_best+1
level_compared:
        lda $ffff,y
        eor #level_sign_bit
        cmp top_level
        bcc @next
        beq @next
        sta top_level
        sty level_best
        lda level_page
        sta level_best+1
@next:  iny
        cpy level_end
        bne level_compared
        jsr level_turn_page
        bcc level_compared
        lda level_best
        ldx level_best+1
        rts

; spend_on_levels: takes each token's weight off level_budget (4 bytes), until that falls below 0. The level 0
; weighs nothing.
; In:       level_weights = 256 low bytes, then 256 high ones, by the distance from top_level
; Out:      A, X = the token at which it did
; Clobbers: Y
spend_on_levels:
        jsr level_rewind
level_weighed:
        lda $ffff,y
        eor #$ff ^ level_sign_bit
        cmp #$ff
        beq @paid
        sec
        adc top_level           ; top_level - level, which leaves the carry set
        tax
        lda level_budget
        sbc level_weights,x
        sta level_budget
        lda level_budget+1
        sbc level_weights+256,x
        sta level_budget+1
        bcs @paid
        lda level_budget+2
        sbc #0
        sta level_budget+2
        lda level_budget+3
        sbc #0
        sta level_budget+3
        bcc @spent
@paid:  iny
        cpy level_end
        bne level_weighed
        jsr level_turn_page
        bcc level_weighed
@spent: tya
        ldx level_page
        rts

level_rewind:
        lda levels_address
        sta level_compared+1
        sta level_weighed+1
        ldy #0
        sty level_page
        beq level_open_page

; Sets C if that was the last page.
level_turn_page:
        lda level_page
        cmp #level_last_page
        bcs level_done
        inc level_page
level_open_page:
        sty level_end
        lda level_page
        cmp #level_last_page
        bne :+
        ldx #<text_tokens
        stx level_end
:       clc
        adc levels_address+1
        sta level_compared+2
        sta level_weighed+2
level_done:
        rts

levels_address: .word 0
level_page:     .byte 0
level_end:      .byte 0         ; Y after the page's last token
level_best:     .word 0
top_level:      .byte 0
level_budget:   .dword 0

.segment "BSS"
level_weights:  .res 512
