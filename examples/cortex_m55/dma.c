/* qemu's board has no DMA controller, so the processor plays its part, when a copy is waited for.
 * On a real board, dma_start would hand the descriptor to the controller, and dma_wait would sleep until it is done. */
#include "dma.h"

enum { SLOTS = 16 };

static struct descriptor {
    char *to;
    const char *from;
    size_t bytes, rows, to_pitch, from_pitch;
} queue[SLOTS];
static uintptr_t started, finished;

static void finish_one(void)
{
    const struct descriptor copy = queue[finished++ % SLOTS];
    for (size_t row = 0; row < copy.rows; row++)
        __builtin_memcpy(copy.to + row * copy.to_pitch, copy.from + row * copy.from_pitch, copy.bytes);
}

uintptr_t dma_start(void *to, const void *from, size_t bytes, size_t rows, size_t to_pitch, size_t from_pitch,
    bool is_import, uintptr_t event)
{
    (void)is_import, (void)event; /* the queue is ordered, so the new event covers the old */
    if (started - finished == SLOTS) finish_one();
    queue[started % SLOTS] = (struct descriptor){to, from, bytes, rows, to_pitch, from_pitch};
    return ++started;
}

void dma_wait(uintptr_t event)
{
    while (finished < event) finish_one();
}
