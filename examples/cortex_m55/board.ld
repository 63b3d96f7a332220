/* The link fails unless the stack and all variables fit 128 KiB. The stack is lowest, so that an overflow faults. */
MEMORY {
    CODE (rx) : ORIGIN = 0x00000000, LENGTH = 128K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 128K
}

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text* .rodata*) } > CODE
    .stack (NOLOAD) : { . += 8K; stack_top = .; } > RAM
    .data : { data_start = .; *(.data*) data_end = .; } > RAM AT > CODE
    data_image = LOADADDR(.data);
    .bss : { bss_start = .; *(.bss*) bss_end = .; } > RAM
    /DISCARD/ : { *(.ARM.exidx*) }
}
