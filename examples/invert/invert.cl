/* Runs invert.h as a kernel. Each work-group is a single work-item with its own scratchpad, as on a DSP. */
#define TTL_COPY_3D /* do not rely on cl_khr_extended_async_copies */
#include "invert.h"

__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void invert_image(__global uchar *source, __global uchar *target, uint width, uint height)
{
    __local uchar scratch[SCRATCH_SIZE];
    invert(source, target, TTL_create_shape(width, height), scratch, get_group_id(0), get_num_groups(0));
}
