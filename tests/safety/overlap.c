/* The status for an input and an output, each given as an address, the bytes of an element, a rank and its axes. */
#include "ttlgen/checks.h"

static ttlgen_operand operand(const int64_t *numbers, int is_output, ttlgen_dimension *axes)
{
    for (int k = 0; k < numbers[2]; k++) axes[k] = (ttlgen_dimension){numbers[3 + 2 * k], numbers[4 + 2 * k]};
    return ttlgen_at_address((void *)(uintptr_t)numbers[0], is_output, 0, (int)numbers[1], (int)numbers[2], axes);
}

int status(const int64_t *input, const int64_t *output)
{
    ttlgen_dimension axes[2][TTLGEN_MAX_DIMENSIONS];
    const ttlgen_operand both[] = {operand(input, TTLGEN_INPUT, axes[0]), operand(output, TTLGEN_OUTPUT, axes[1])};
    return ttlgen_check_operands(both, 2);
}
