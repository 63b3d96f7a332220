/* Makes each call that it reads from stdin, and writes back the result and the iterator. */
#include <stdio.h>

#include "tile_iter/tile_iter.h"

typedef struct {
    int function, has_iterator, has_tile;
    unsigned rows, cols, trans;
    int a, b;
} call_t;

static int make(call_t call, PhysTileIterator *iterator) {
    const Tile tile = {.nrRows = call.rows, .nrCols = call.cols, .vecLen = 7, .trans = call.trans, .packed = true};
    switch (call.function) {
    case 0: return iterInit(iterator, call.has_tile ? &tile : NULL, call.a, (unsigned)call.b);
    case 1: return iterIterate(iterator);
    case 2: return iterIsEnd(iterator);
    case 3: return iterSeek(iterator, call.a, call.b);
    default: return iterSeekPhys(iterator, call.a, call.b);
    }
}

int main(void) {
    call_t call;
    PhysTileIterator iterator;
    while (fread(&call, sizeof call, 1, stdin) && fread(&iterator, sizeof iterator, 1, stdin)) {
        const int result = make(call, call.has_iterator ? &iterator : NULL);
        fwrite(&result, sizeof result, 1, stdout);
        fwrite(&iterator, sizeof iterator, 1, stdout);
        fflush(stdout);
    }
}
