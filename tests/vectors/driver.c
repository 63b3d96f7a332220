/* Runs each trial that arrives on standard input, and sends it back with what it wrote. */
#if !__STDC_HOSTED__
#include "../bare.h"
#endif

#ifndef ONLY_INTEGERS
#define TTLGEN_USES_FLOATS
#endif
#include "ttlgen/begin.h"
#include "ttlgen/vectors.h"
#include "ttlgen/vectors/each.h"

#include "cases.h"

enum { ROOM = 1 << 16 };

#if __STDC_HOSTED__
#include <sys/mman.h>
#include <unistd.h>

static unsigned char *fenced(void)
{
    unsigned char *const pages = mmap(NULL, 3 * ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + ROOM, ROOM, PROT_READ | PROT_WRITE);
    return pages + ROOM;
}
#else
static unsigned char *fenced(void)
{
    static _Alignas(64) unsigned char rooms[2][ROOM], used;
    return rooms[used++];
}
#endif

static unsigned char *placed(unsigned char *room, const trial *t, const unsigned char *content, int bytes)
{
    return memcpy(room + (t->gap < 0 ? ROOM - bytes : t->gap), content, (size_t)bytes);
}

int main(void)
{
    static trial trials[64];
    unsigned char *const input = fenced(), *const output = fenced();
    for (long bytes; (bytes = read(0, trials, sizeof trials)) > 0;) { /* from a file, so in whole trials */
        for (trial *t = trials; t < trials + bytes / (long)sizeof *t; t++) {
            unsigned char *const to = placed(output, t, t->to, t->to_bytes);
            run(t, placed(input, t, t->from, t->from_bytes), to);
            memcpy(t->to, to, (size_t)t->to_bytes);
        }
        if (write(1, trials, bytes) != bytes) return 1;
    }
    return 0;
}

#include "ttlgen/end.h"
