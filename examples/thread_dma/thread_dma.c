/* Copies run in order, so an event is the number of its last copy. Both sides poll, as hardware and its driver do. */
#include "thread_dma.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

enum { QUEUE = 64, SPINS = 2000, ROWS_AHEAD = 4, CACHE_LINE = 64 };

typedef struct {
    _Alignas(CACHE_LINE) char *to;
    const char *from;
    size_t bytes, rows, to_pitch, from_pitch;
    bool is_import;
} descriptor;

static descriptor queue[QUEUE];
static _Alignas(CACHE_LINE) atomic_uintptr_t started;
static _Alignas(CACHE_LINE) atomic_uintptr_t completed;
static _Alignas(CACHE_LINE) pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static pthread_t worker;

static void await(atomic_uintptr_t *counter, uintptr_t wanted) {
    for (unsigned spins = 0; (intptr_t)(atomic_load_explicit(counter, memory_order_acquire) - wanted) < 0; spins++)
        if (spins > SPINS) sched_yield();
}

static void *work(void *unused) {
    for (uintptr_t number = completed + 1;; number++) {
        await(&started, number);
        const descriptor copy = queue[number % QUEUE];
        for (size_t y = 0; y < copy.rows; y++) {
            const size_t later = y + ROWS_AHEAD;
            for (size_t x = 0; later < copy.rows && x < copy.bytes; x += CACHE_LINE)
                __builtin_prefetch(copy.is_import ? copy.from + later * copy.from_pitch + x : copy.to + later * copy.to_pitch + x);
            memcpy(copy.to + y * copy.to_pitch, copy.from + y * copy.from_pitch, copy.bytes);
        }
        atomic_store_explicit(&completed, number, memory_order_release);
        if (!copy.to) return unused;
    }
}

uintptr_t dma_start(void *to, const void *from, size_t bytes, size_t rows, size_t to_pitch, size_t from_pitch,
                    bool is_import, uintptr_t event) {
    (void)event;
    pthread_mutex_lock(&starting);
    const uintptr_t number = started + 1;
    await(&completed, number - QUEUE);
    queue[number % QUEUE] = (descriptor){to, from, bytes, rows, to_pitch, from_pitch, is_import};
    atomic_store_explicit(&started, number, memory_order_release);
    pthread_mutex_unlock(&starting);
    if (!number) dma_wait(number); /* the count has wrapped, and 0 means no event */
    return number ? number : UINTPTR_MAX;
}

void dma_wait(uintptr_t event) { await(&completed, event); }

int dma_open(void) { return pthread_create(&worker, NULL, work, NULL); }

void dma_close(void) {
    dma_start(NULL, NULL, 0, 0, 0, 0, false, 0);
    pthread_join(worker, NULL);
}
