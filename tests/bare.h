/* What a test program needs of a C library, for processors that have none here. qemu serves its input and output. */
#include <stddef.h>
#include <stdint.h>

__attribute__((noinline)) int main(void);

#ifdef __arm__ /* the boards mps3-an547 and mps2-an500, by semihosting */
enum { SYS_OPEN = 1, SYS_WRITE = 5, SYS_READ = 6, SYS_EXIT = 0x20 };

static long semihost(long number, long first, long second, long third)
{
    const long arguments[] = {first, second, third};
    register long r0 __asm__("r0") = number, r1 __asm__("r1") = (long)arguments;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static long files[2];
#define read(file, to, bytes) ((long)(bytes) - semihost(SYS_READ, files[file], (long)(to), (long)(bytes)))
#define write(file, from, bytes) ((long)(bytes) - semihost(SYS_WRITE, files[file], (long)(from), (long)(bytes)))
#define exit(status) semihost(SYS_EXIT, 0x20026, status, 0)

static void fault(void) { exit(99); }

static __attribute__((noinline)) void run_main(void)
{
    for (int file = 0; file < 2; file++) files[file] = semihost(SYS_OPEN, (long)":tt", 4 * file, 3);
    exit(main());
}

void _start(void)
{
    *(volatile uint32_t *)0xE000ED88 = 0xF << 20; /* turns on the floats and vectors */
    __asm__ volatile("dsb; isb" : : : "memory");
    run_main();
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {(void (*)(void))0x61000000, _start, fault, fault};
#else /* Linux's system calls */
static long system_call(long number, long first, const void *second, long third)
{
#define CALL(instruction, n, a, b, c) \
    register long r __asm__(n) = number, x __asm__(a) = first, y __asm__(b) = (long)second, z __asm__(c) = third; \
    __asm__ volatile(instruction : "+r"(x) : "r"(r), "r"(y), "r"(z) : "memory"); \
    return x
#if defined(__aarch64__)
    CALL("svc 0", "x8", "x0", "x1", "x2");
#elif defined(__riscv)
    CALL("ecall", "a7", "a0", "a1", "a2");
#elif defined(__hexagon__)
    CALL("trap0(#1)", "r6", "r0", "r1", "r2");
#endif
#undef CALL
}

#define read(...) system_call(63, __VA_ARGS__)
#define write(...) system_call(64, __VA_ARGS__)
#define exit(status) system_call(93, status, NULL, 0)

void _start(void) { exit(main()); }
#endif

/* Compilers call these even in a freestanding program. Without `volatile`, each would call itself.
 * They are counted, so they are about as quick as a library's. */
void *(memcpy)(void *to, const void *from, size_t bytes)
{
    typedef volatile uint32_t __attribute__((may_alias, aligned(1))) four;
    size_t i = 0;
    for (; i + 16 <= bytes; i += 16) {
        four *const out = (four *)((char *)to + i), *const in = (four *)((uintptr_t)from + i);
        out[0] = in[0], out[1] = in[1], out[2] = in[2], out[3] = in[3];
    }
    for (; i < bytes; i++) ((volatile char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *(memset)(void *to, int byte, size_t bytes)
{
    typedef volatile uint64_t __attribute__((may_alias)) eight;
    const uint64_t bits = (uint8_t)byte * 0x0101010101010101u;
    size_t i = 0;
    for (; (uintptr_t)to % 8 == 0 && i + 16 <= bytes; i += 16)
        *(eight *)((char *)to + i) = bits, *(eight *)((char *)to + i + 8) = bits;
    for (; i < bytes; i++) ((volatile char *)to)[i] = (char)byte;
    return to;
}

#if defined(__arm__) && defined(__clang__)
#define EABI(size) \
    void __aeabi_memcpy##size(void *to, const void *from, size_t bytes) { (memcpy)(to, from, bytes); } \
    void __aeabi_memset##size(void *to, size_t bytes, int byte) { (memset)(to, byte, bytes); } \
    void __aeabi_memclr##size(void *to, size_t bytes) { (memset)(to, 0, bytes); }
EABI() EABI(4) EABI(8)
#endif

#ifdef __hexagon__ /* it cannot divide, and Debian has no library for it */
static uint32_t divided(uint32_t a, uint32_t b, uint32_t *rest)
{
    uint32_t quotient = 0;
    for (int bit = a < b ? -1 : __builtin_clz(b) - __builtin_clz(a); bit >= 0; bit--)
        if (a >= b << bit) a -= b << bit, quotient |= 1u << bit;
    return *rest = a, quotient;
}

static uint32_t size_of(int32_t x) { return x < 0 ? 0 - (uint32_t)x : (uint32_t)x; }
static int32_t with_sign(uint32_t size, int32_t sign) { return (int32_t)(sign < 0 ? 0 - size : size); }
uint32_t __hexagon_udivsi3(uint32_t a, uint32_t b) { return divided(a, b, &a); }
uint32_t __hexagon_umodsi3(uint32_t a, uint32_t b) { return divided(a, b, &a), a; }
int32_t __hexagon_divsi3(int32_t a, int32_t b) { return with_sign(__hexagon_udivsi3(size_of(a), size_of(b)), a ^ b); }
int32_t __hexagon_modsi3(int32_t a, int32_t b) { return with_sign(__hexagon_umodsi3(size_of(a), size_of(b)), a); }

void __hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *to, const void *from, size_t bytes)
{
    (memcpy)(to, from, bytes);
}
#endif
