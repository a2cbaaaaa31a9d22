/* The part of the llvm-mos SDK's C64 layout that nnc64 relies on. */
MEMORY {
  zp : ORIGIN = 0x0022, LENGTH = 0x006e
  ram (rw) : ORIGIN = 0x0801, LENGTH = 0xc7ff
}
SECTIONS {
  .zp (NOLOAD) : { *(.zp) } >zp
  .text 0x0801 : SUBALIGN(1) {
    *(.text) KEEP(*(SORT_BY_INIT_PRIORITY(.init.*))) KEEP(*(SORT_BY_INIT_PRIORITY(.fini.*)))
  } >ram
  .rodata : { *(.rodata.*) } >ram
  .noinit (NOLOAD) : { *(.noinit.*) __heap_start = .; } >ram
}
__stack = 0xd000;
