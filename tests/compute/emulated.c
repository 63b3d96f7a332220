/* Calls a kernel for a process of another architecture, which sends the arguments and the memory that they point to. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include KERNEL_HEADER

enum { FENCE = 1 << 16 };

int main(void)
{
    struct { ptrdiff_t batches, count; } call;
    struct { ptrdiff_t member, first, bytes; } arrays[64];
    char *pages[64], *starts[64];
    KERNEL_ARGS args;
    for (int is_at_end = 0; fread(&call, sizeof call, 1, stdin) && fread(&args, sizeof args, 1, stdin); is_at_end ^= 1) {
        for (int i = 0; i < call.count; i++) {
            if (!fread(&arrays[i], sizeof arrays[i], 1, stdin)) return 1;
            const size_t bytes = (size_t)arrays[i].bytes, room = (bytes + FENCE - 1) / FENCE * FENCE;
            pages[i] = mmap(NULL, room + 2 * FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            mprotect(pages[i] + FENCE, room, PROT_READ | PROT_WRITE);
            starts[i] = pages[i] + FENCE + (is_at_end ? room - bytes : 0);
            if (fread(starts[i], 1, bytes, stdin) != bytes) return 1;
            char *const first = starts[i] + arrays[i].first;
            memcpy((char *)&args + arrays[i].member, &first, sizeof first);
        }
        putchar(KERNEL_BATCH(&args, call.batches));
        for (int i = 0; i < call.count; i++) {
            fwrite(starts[i], 1, (size_t)arrays[i].bytes, stdout);
            munmap(pages[i], (size_t)(arrays[i].bytes + FENCE - 1) / FENCE * FENCE + 2 * FENCE);
        }
        fflush(stdout);
    }
    return 0;
}
