/* The board starts from the table at 0. All else goes in its large memory, below the stack. */
SECTIONS {
    .vectors 0 : { KEEP(*(.vectors)) }
    .text 0x60000000 : { *(.text* .rodata*) }
    .data ALIGN(4096) : { *(.data*) }
    /DISCARD/ : { *(.ARM.exidx*) }
}
