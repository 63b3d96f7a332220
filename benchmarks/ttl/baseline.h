/* Engines to compare the library's with. Include this before TTL.h.
 * PLAIN copies each row with memcpy or async_work_group_copy. NOTHING copies nothing, which leaves the floor. */
#if defined(PLAIN) && defined(__OPENCL_VERSION__)
#define __TTL_ENGINE __TTL_ENGINE_ASYNC
#elif defined(PLAIN) || defined(NOTHING)
#define __TTL_ENGINE 0
#include "TTL/TTL_engine.h"

#ifdef PLAIN
static void copy(uchar *to, TTL_layout_t target, const uchar *from, TTL_layout_t source, __TTL_box_t box) {
    async_work_group_copy_3D3D(to, 0, from, 0, box.elem_size, box.shape.width, box.shape.height, box.shape.depth,
                               source.row_spacing, source.plane_spacing, target.row_spacing, target.plane_spacing, 0);
}
#define __TTL_copy_in(to, from, box, event) copy(to, box.int_layout, from, box.ext_layout, box)
#define __TTL_copy_out(to, from, box, event) copy(to, box.ext_layout, from, box.int_layout, box)
#else
/* One byte moves, so that the compiler keeps the computation. */
#define __TTL_copy_in(to, from, box, event) (void)(__TTL_item() || (*(to) = *(from)))
#define __TTL_copy_out __TTL_copy_in
#endif
#define __TTL_await(event)
#endif
