/* A yardstick for acl_copy.py: the obvious kernels, with one vloadn and one vstoren per work-item. */
#define PASTE(a, b) a##b
#define SIZED(function, n) PASTE(function, n)
#define TENSOR(t) __global uchar *t, uint t##_size, uint t##_x, uint t##_pitch, uint t##_y, uint t##_plane, uint t##_z, uint t##_at
#define BASE(t) ((__global DATA_TYPE *)(t + t##_at + get_global_id(0) * t##_x + get_global_id(1) * t##_y + get_global_id(2) * t##_z))
#define MOVE(to, from) SIZED(vstore, VEC_SIZE)(SIZED(vload, VEC_SIZE)(0, from), 0, to)

__kernel void copy_tensor(TENSOR(in), TENSOR(out))
{
#ifdef LAST_ACCESSED_X
    const int overrun = max((int)get_global_id(0) * VEC_SIZE - LAST_ACCESSED_X, 0);
#else
    const int overrun = 0;
#endif
    MOVE(BASE(out) - overrun, BASE(in) - overrun);
}

#ifdef PAD00
__kernel void copy_pad_tensor(TENSOR(in), TENSOR(out))
{
    MOVE(BASE(out) + PAD00, BASE(in));
}
#endif
