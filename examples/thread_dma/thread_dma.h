/* A DMA engine for TTL whose "hardware" is a second thread. To port TTL, write dma_start and dma_wait for yours. */
#ifndef THREAD_DMA_H
#define THREAD_DMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Call these around all other use. Opening returns 0, or an error number. */
int dma_open(void);
void dma_close(void);

/* Starts to copy `rows` rows of `bytes`. Returns an event, never 0, that covers this copy and those of `event`. */
uintptr_t dma_start(void *to, const void *from, size_t bytes, size_t rows, size_t to_pitch, size_t from_pitch,
                    bool is_import, uintptr_t event);

/* Returns once the copies of `event` are complete. */
void dma_wait(uintptr_t event);

#ifdef __cplusplus
}
#endif

#endif
