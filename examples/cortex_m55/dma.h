/* The port that kernels.yaml names. An event is a transfer's number in one ordered queue. */
#ifndef DMA_H
#define DMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

uintptr_t dma_start(void *to, const void *from, size_t bytes, size_t rows, size_t to_pitch, size_t from_pitch,
    bool is_import, uintptr_t event);
void dma_wait(uintptr_t event);

#endif
