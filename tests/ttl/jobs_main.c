/* Runs the jobs on standard input. Each buffer has exactly its size, so that a sanitizer sees any overrun. */
#include <stdlib.h>

#include "jobs.h"

#define NAMED(job) {#job, job}
static const struct {
    const char *name;
    void (*run)(ARGUMENTS);
} jobs[] = {NAMED(tiles),           NAMED(import_plain),    NAMED(export_plain),   NAMED(import_blocking),
            NAMED(export_blocking), NAMED(import_clipped),  NAMED(import_border),  NAMED(double_scheme),
            NAMED(simplex_scheme),  NAMED(duplex_scheme),   NAMED(ring_scheme)};

int main(void) {
    char name[32];
    uint32_t sizes[7];
    while (fread(name, sizeof name, 1, stdin) && fread(sizes, sizeof sizes, 1, stdin)) {
        uchar *m[7];
        for (int i = 0; i < 7; i++) m[i] = (uchar *)malloc(sizes[i]);
        for (int i = 0; i < 3; i++)
            if (fread(m[i], 1, sizes[i], stdin) != sizes[i]) return 1;
        for (size_t i = 0; i < TTL_ARRAYSIZE(jobs); i++)
            if (!strcmp(name, jobs[i].name)) jobs[i].run((int *)m[0], m[1], m[2], m[3], m[4], m[5], m[6]);
        for (int i = 1; i < 3; i++) fwrite(m[i], 1, sizes[i], stdout);
        for (int i = 0; i < 7; i++) free(m[i]);
    }
    return 0;
}
