/* A simulated board. The engine sees `memory` and the processor `cache`, and only cleaning and invalidating join them. */
#ifndef BOARD_H
#define BOARD_H

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { BOARD_BYTES = 8192, BOARD_COPIES = 1024 };

typedef struct { unsigned char *to; const unsigned char *from; size_t bytes, rows, to_pitch, from_pitch; uintptr_t earlier; } board_copy;

typedef struct {
    unsigned char cache[BOARD_BYTES], memory[BOARD_BYTES];
    board_copy copies[BOARD_COPIES];
    int started, in_flight, calls, failing_call;
} board;

static unsigned char *behind_cache(board *b, const void *address) {
    const size_t offset = (size_t)((const unsigned char *)address - b->cache);
    assert(offset < BOARD_BYTES);
    return b->memory + offset;
}

static void board_clean(void *b, void *start, size_t bytes) { memcpy(behind_cache((board *)b, start), start, bytes); }
static void board_invalidate(void *b, void *start, size_t bytes) { memcpy(start, behind_cache((board *)b, start), bytes); }

static uintptr_t board_start(void *context, void *to, const void *from, size_t bytes, size_t rows, size_t to_pitch,
                             size_t from_pitch, bool is_import, uintptr_t event) {
    board *const b = (board *)context;
    assert(!b->failing_call || b->calls < b->failing_call);
    if (++b->calls == b->failing_call) return 0;
    const board_copy copy = {is_import ? (unsigned char *)to : behind_cache(b, to),
                             is_import ? behind_cache(b, from) : (const unsigned char *)from, bytes, rows, to_pitch, from_pitch, event};
    assert(b->started + 1 < BOARD_COPIES);
    b->copies[++b->started] = copy, b->in_flight++;
    return (uintptr_t)b->started;
}

static int board_wait(void *context, uintptr_t event) {
    board *const b = (board *)context;
    const bool fails = ++b->calls == b->failing_call;
    for (; event; event = b->copies[event].earlier, b->in_flight--) {
        const board_copy c = b->copies[event];
        for (size_t y = 0; y < c.rows && !fails; y++) memcpy(c.to + y * c.to_pitch, c.from + y * c.from_pitch, c.bytes);
    }
    return fails;
}

#endif
