/* Checks the kernel `layer`, of bytes with zero points and `same` padding, on arrays with not a byte to spare. */
#include <assert.h>
#include <stdlib.h>

#include "layer.c"

static void *filled(ptrdiff_t bytes)
{
    unsigned char *const data = malloc((size_t)bytes);
    for (ptrdiff_t i = 0; i < bytes; i++) data[i] = (unsigned char)(rand() % 4 ? rand() : 127 + rand() % 2 + rand() % 2 * 128);
    return data;
}

static void check(int width, int height, int channels, int filters, int weights_zero)
{
    const int depth = IS_DEPTHWISE ? 1 : channels, columns = (width - 1) / LAYER_STRIDE_X + 1;
    layer_args args = {.width = width, .height = height, .channels = channels, .filters = filters, .src_zero = 9};
    args.weights_zero = weights_zero;
    args.src.data = filled(height * (args.src.row_stride = width * channels));
    args.dst.data = filled(4 * height * (args.dst.row_stride = columns * filters));
    const int8_t *const weights = args.weights.data = filled(filters * 9 * depth);
    void *const packed = malloc(layer_packed_bytes(&args));
    const int margin = ((columns - 1) * LAYER_STRIDE_X + 3 - width) / 2;
    for (int is_packed = 0; is_packed < 2; is_packed++) {
        assert(!is_packed || layer_pack(&args, packed, layer_packed_bytes(&args)) == TTLGEN_OK);
        assert(layer(&args) == TTLGEN_OK);
        for (int at = 0; at < height * columns * filters; args.dst.data[at++] = 77) {
            const int f = at % filters, first = IS_DEPTHWISE ? f / (filters / channels) : 0;
            int32_t sum = 0;
            for (int tap = 0; tap < 9; tap++) {
                const int x = at / filters % columns * LAYER_STRIDE_X + tap % 3 - margin, y = at / filters / columns + tap / 3 - 1;
                for (int c = 0; c < depth && x >= 0 && x < width && y >= 0 && y < height; c++)
                    sum += (args.src.data[(y * width + x) * channels + first + c] - 9) * (weights[(f * 9 + tap) * depth + c] - weights_zero);
            }
            assert(args.dst.data[at] == sum);
        }
    }
    args.filters += channels;
    assert(layer(&args) == TTLGEN_ERROR_PACKING);
    args.width = PTRDIFF_MAX;
    assert(layer(&args) == TTLGEN_ERROR_SIZE);
    free((void *)args.src.data), free((void *)weights), free(args.dst.data), free(packed);
}

int main(void)
{
    const int sizes[][4] = {{1, 1, 1, 1}, {5, 3, 3, 6}, {73, 5, 8, 8}, {7, 2, 97, 194}, {9, 7, 68, 68}, {1500, 1, 20, 20}};
    for (int k = 0; k < 12; k++) check(sizes[k / 2][0], sizes[k / 2][1], sizes[k / 2][2], sizes[k / 2][3], k % 2 * -128);
    return 0;
}
