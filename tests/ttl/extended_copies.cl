/* Stands in for a device with cl_khr_extended_async_copies. It prints each call, and any that breaks a rule. */
#define cl_khr_extended_async_copies 1

/* And for one with the fence. Its exports complete at once, so they are in order. */
#ifdef FENCE
#define cl_khr_async_work_group_copy_fence 1
#define async_work_group_copy_fence(flags) (void)printf("fence\n")
#define AFTER___global(event) wait_group_events(1, &event), event = (event_t)0, barrier(CLK_LOCAL_MEM_FENCE)
#else
#define AFTER___global(event)
#endif
#define AFTER___local(event)

#define COPY_3D(to_space, from_space)                                                                                 \
    static __attribute__((overloadable)) event_t async_work_group_copy_3D3D(                                          \
        to_space void *to, size_t to_offset, const from_space void *from, size_t from_offset, size_t size,            \
        size_t width, size_t lines, size_t planes, size_t from_line, size_t from_plane, size_t to_line,               \
        size_t to_plane, event_t event) {                                                                             \
        if (get_local_id(0) + get_local_id(1) + get_local_id(2) == 0) printf("3D copy\n");                            \
        if (!size || !width || !lines || !planes || from_line < width || to_line < width ||                           \
            from_plane < lines * from_line || to_plane < lines * to_line)                                             \
            printf("undefined copy\n");                                                                               \
        for (size_t z = 0; z < planes; z++)                                                                           \
            for (size_t y = 0; y < lines; y++)                                                                        \
                event = async_work_group_copy(                                                                        \
                    (to_space uchar *)to + (to_offset + y * to_line + z * to_plane) * size,                           \
                    (const from_space uchar *)from + (from_offset + y * from_line + z * from_plane) * size,           \
                    width * size, event);                                                                             \
        AFTER_##to_space(event);                                                                                      \
        return event;                                                                                                 \
    }

COPY_3D(__local, __global)
COPY_3D(__global, __local)
