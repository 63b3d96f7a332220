/* Brightens a row of pixels, and prints the step from each to the next. */
#include <stdio.h>

#include "kernels/demo_brighten.h"
#include "kernels/demo_slope.h"

enum { WIDTH = 4 };

int main(void)
{
    const uint8_t row[WIDTH] = {10, 50, 150, 250};
    uint8_t bright[WIDTH];
    int16_t steps[WIDTH];

    if (demo_brighten(&(demo_brighten_args){.width = WIDTH, .height = 1, .src.data = row, .dst.data = bright}) ||
        demo_slope(&(demo_slope_args){.width = WIDTH, .height = 1, .src.data = bright, .dst.data = steps}))
        return 1;
    printf("%d %d %d %d\n", steps[0], steps[1], steps[2], steps[3]);
    return 0;
}
