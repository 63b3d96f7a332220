types: [uchar, uint]
schemes: [double, duplex, {ring: 4}]
engine: {header: thread_dma.h, start: dma_start, wait: dma_wait}
