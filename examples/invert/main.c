/* Runs invert.h as plain C. Compile with -DTTL_TARGET=c. */
#include <stdio.h>
#include <stdlib.h>

#include "invert.h"

enum { WIDTH = 301, HEIGHT = 203 };

int main(void)
{
    static uchar image[WIDTH * HEIGHT], result[WIDTH * HEIGHT], scratch[SCRATCH_SIZE];
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        image[i] = (uchar)rand();

    invert(image, result, TTL_create_shape(WIDTH, HEIGHT), scratch, 0, 1);

    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        if (result[i] != 255 - image[i]) {
            fprintf(stderr, "C: pixel %d is wrong\n", i);
            return EXIT_FAILURE;
        }
    }
    printf("C: inverted %d x %d pixels correctly\n", WIDTH, HEIGHT);
    return EXIT_SUCCESS;
}
