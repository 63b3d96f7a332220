/* Starts the processor, and stands in for the C library. Output and the exit go to qemu or a debugger. */
#include <stddef.h>
#include <stdint.h>

extern char stack_top[], data_start[], data_end[], data_image[], bss_start[], bss_end[];
int main(void);

/* Compilers call these two even in a freestanding program. Without `volatile`, each would call itself. */
void *memcpy(void *to, const void *from, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) ((volatile char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int byte, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) ((volatile char *)to)[i] = (char)byte;
    return to;
}

enum { SYS_WRITE0 = 0x04, SYS_EXIT = 0x18, EXIT_OK = 0x20026, EXIT_ERROR = 0x20023 };

static void semihost(uintptr_t operation, uintptr_t argument)
{
    register uintptr_t r0 __asm__("r0") = operation, r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

int puts(const char *line)
{
    semihost(SYS_WRITE0, (uintptr_t)line);
    semihost(SYS_WRITE0, (uintptr_t)"\n");
    return 0;
}

static void fault(void) { semihost(SYS_EXIT, EXIT_ERROR); }

static void reset(void)
{
    *(volatile uint32_t *)0xE000ED88 = 0xF << 20; /* CPACR: turns on the floats and Helium */
    __asm__ volatile("dsb; isb" : : : "memory");
    memcpy(data_start, data_image, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    semihost(SYS_EXIT, main() ? EXIT_ERROR : EXIT_OK);
}

__attribute__((section(".vectors"), used)) static const struct {
    char *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
