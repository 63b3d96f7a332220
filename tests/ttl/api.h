/* Calls every typed name of the library. The includer defines T, the element type's name, and ELEMENT, its C type;
 * and VALUE(n) and NUMBER(value), which make and read an element. check_T returns the line of a failure, or 0. */
#include "TTL/TTL.h"

#ifndef CHECK
#define CHECK(condition) if (!failed && !(condition)) failed = __LINE__
#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#define NAME(constness, location, sub) __TTL_tensor_name(TTL_, constness, location, T, sub, _t)
#define SCHEME(prefix) __TTL_tensor_name(prefix, const_, , T, , _buffering_t)
#define IS(shape, w, h, d) ((shape).width == w && (shape).height == h && (shape).depth == d)
#define SPACED(tensor, row, plane) ((tensor).layout.row_spacing == row && (tensor).layout.plane_spacing == plane)
#define AT(sub, a, b, c) ((sub).origin.sub_offset.x == a && (sub).origin.sub_offset.y == b && (sub).origin.sub_offset.z == c)

/* The constructors and views of one kind of tensor. `like` is the external tensor of the same constness. */
#define CHECK_KIND(constness, location, memory, like)                                                                   \
    {                                                                                                                   \
        typedef NAME(constness, location, ) tensor_t;                                                                   \
        typedef NAME(constness, location, sub_) sub_t;                                                                  \
        int once = 0;                                                                                                   \
        const tensor_t dense = TTL_create_##constness##location##tensor(memory + once++, shape);                        \
        const tensor_t sized = TTL_create_##constness##location##tensor(memory, shape, 3);                              \
        const tensor_t spaced = TTL_create_##constness##location##tensor(memory, shape, layout);                        \
        const tensor_t given = TTL_create_##constness##location##tensor(memory, shape, layout, sizeof(long));           \
        const tensor_t moved = TTL_create_##constness##location##tensor(memory, shape, layout, offset, size);           \
        CHECK(once == 1 && dense.base == memory && dense.elem_size == size && SPACED(dense, 2, 6) && IS(dense.shape, 2, 3, 2)); \
        CHECK(sized.elem_size == 3 && SPACED(sized, 2, 6) && spaced.elem_size == size && SPACED(spaced, 3, 10));        \
        CHECK(given.elem_size == sizeof(long) && SPACED(given, 3, 10) && moved.base == memory + 12);                    \
        const sub_t all = TTL_create_##constness##location##sub_tensor((once++, moved));                                \
        const sub_t held = TTL_create_##constness##location##sub_tensor(memory + 1, (once++, like));                    \
        const sub_t part = TTL_create_##constness##location##sub_tensor(memory, one, layout, (once++, source), offset); \
        const sub_t whole = TTL_create_##constness##location##sub_tensor(memory, one, layout, size, offset, shape, offset); \
        CHECK(once == 4 && all.tensor.base == moved.base && IS(all.origin.shape, 2, 3, 2) && AT(all, 0, 0, 0));         \
        CHECK(held.tensor.base == memory + 1 && SPACED(held.tensor, 2, 6) && IS(held.origin.shape, 2, 3, 2));           \
        CHECK(part.tensor.base == memory && part.tensor.elem_size == size && SPACED(part.tensor, 3, 10));               \
        CHECK(IS(part.tensor.shape, 1, 1, 1) && IS(part.origin.shape, 2, 3, 2) && AT(part, -1, 1, 1));                  \
        CHECK(whole.tensor.base == memory + 12 && IS(whole.origin.shape, 2, 3, 2) && AT(whole, -1, 1, 1));              \
        const tensor_t none = TTL_create_empty_##constness##location##tensor(memory);                                   \
        const sub_t no_part = __TTL_tensor_name(TTL_create_empty_, constness, location, T, sub_, )();                   \
        CHECK(!none.base && !none.elem_size && SPACED(none, 0, 0) && IS(none.shape, 0, 1, 1));                          \
        CHECK(!no_part.tensor.base && IS(no_part.origin.shape, 0, 1, 1) && AT(no_part, 0, 0, 0));                       \
        CHECK(TTL_##constness##location##tensor_empty(__TTL_tensor_name(TTL_create_empty_, constness, location, T, , )())); \
        CHECK(TTL_##constness##location##sub_tensor_empty(TTL_create_empty_##constness##location##sub_tensor(memory))); \
        CHECK(!TTL_##constness##location##tensor_empty(dense) && !TTL_##constness##location##sub_tensor_empty(all));    \
        tensor_t changing = dense;                                                                                      \
        const TTL_const_##location##tensor_t *const view = TTL_to_void_tensor(TTL_to_const_tensor(&changing));          \
        changing.shape.width = 9;                                                                                       \
        const TTL_##constness##location##sub_tensor_t untyped = *TTL_to_void_sub_tensor(&part);                         \
        NAME(const_, location, sub_) *const constant_part = TTL_to_const_sub_tensor(&part);                             \
        CHECK(view->shape.width == 9 && view->base == memory && AT(untyped, -1, 1, 1) && AT(*constant_part, -1, 1, 1)); \
    }

#define ADD_ONE(in, out) \
    for (unsigned x = 0; x < out.tensor.shape.width; x++) TTL_write_tensor(out, VALUE(NUMBER(TTL_read_tensor(in, x)) + 1), x)
#endif

/* `far` has room for 32 elements, and so has `near`. */
static int PASTE(check_, T)(__global ELEMENT *far, __local ELEMENT *near) {
    const TTL_shape_t shape = TTL_create_shape(2, 3, 2), one = TTL_create_shape(1);
    const TTL_layout_t layout = TTL_create_layout(3, 10);
    const TTL_offset_t offset = TTL_create_offset(-1, 1, 1);
    const size_t size = TTL_SIZEOF(T);
    const NAME(, ext_, ) target = TTL_create_ext_tensor(far, shape);
    const NAME(const_, ext_, ) source = TTL_create_const_ext_tensor((const __global ELEMENT *)far, shape);
    int failed = 0;
    CHECK(size == sizeof(ELEMENT));
    CHECK_KIND(, int_, near, target)
    CHECK_KIND(const_, int_, near, source)
    CHECK_KIND(, ext_, far, target)
    CHECK_KIND(const_, ext_, far, source)

    /* 1 to 12 go out, and come back by each way there is. */
    const NAME(, int_, ) tile = TTL_create_int_tensor(near, shape), other = TTL_create_int_tensor(near + 12, shape);
    TTL_event_t events[2] = {TTL_get_event(), TTL_get_event()};
    for (int i = 0; i < 12; i++) TTL_write_tensor(tile, VALUE(i + 1), i % 2, i / 2 % 3, i / 6);
    TTL_blocking_export(tile, target);
    TTL_blocking_import(other, target);
    CHECK(NUMBER(TTL_read_tensor(other, 1)) == 2 && NUMBER(TTL_read_tensor(other, 1, 2)) == 6);
    TTL_write_tensor(other, TTL_read_tensor(other, 1, 2, 1), 0, 1);
    TTL_export(*TTL_to_const_tensor(&other), target, events);
    TTL_wait(1, events);
    TTL_import(tile, source, events);
    TTL_wait(2, events);
    CHECK(NUMBER(TTL_read_tensor(tile, 2)) == 12);
    TTL_write_tensor(tile, VALUE(3), 2);
    TTL_blocking_export_base(*TTL_to_void_tensor(TTL_to_const_tensor(&tile)), *TTL_to_void_tensor(&target));
    TTL_import_base(*TTL_to_void_tensor(&other), *TTL_to_void_tensor(&source), events);
    TTL_wait(1, events);
    CHECK(NUMBER(TTL_read_tensor(other, 2)) == 3);
    const NAME(, int_, sub_) edge = TTL_create_int_sub_tensor(near, TTL_create_shape(2), layout, source, offset);
    TTL_import_sub_tensor(edge, TTL_create_const_ext_tensor(far, shape, source.layout, offset, size), events);
    TTL_wait(1, events);
    CHECK(NUMBER(TTL_read_tensor(edge, 0)) == 0 && NUMBER(TTL_read_tensor(edge, 1, 0, 0)) == 9);
    CHECK(!TTL_tensors_empty(TTL_create_io_tensors(edge, edge)));
    CHECK(TTL_tensors_empty(TTL_create_io_tensors(TTL_create_empty_int_sub_tensor(near), edge)));

    /* Each scheme adds 1 to a row of 12, in tiles of 5, 5 and 2. */
    const TTL_tiler_t tiler = TTL_create_tiler(TTL_create_shape(12), TTL_create_shape(5));
    const NAME(, ext_, ) left = TTL_create_ext_tensor(far, tiler.space), right = TTL_create_ext_tensor(far + 12, tiler.space);
    SCHEME(TTL_import_double_) reader =
        TTL_start_import_double_buffering(near, near + 5, *TTL_to_const_tensor(&left), events, TTL_get_tile(0, tiler));
    SCHEME(TTL_export_double_) writer = TTL_start_export_double_buffering(near + 10, near + 15, right, events + 1);
    for (int i = 0; i < 3; i++) {
        const NAME(, int_, sub_) in = TTL_step_buffering(&reader, TTL_get_tile(i + 1, tiler));
        const NAME(, int_, sub_) out = TTL_step_buffering(&writer, TTL_get_tile(i, tiler));
        CHECK(in.tensor.base == near + 5 * (i % 2) && out.tensor.base == near + 15 - 5 * (i % 2) && AT(in, 5 * i, 0, 0));
        ADD_ONE(in, out);
    }
    TTL_finish_buffering(&reader);
    TTL_finish_buffering(&writer);
    CHECK(reader.common.int_base[1] == near + 5 && writer.common.ext_tensor_in.base == right.base && reader.event == events);

    SCHEME(TTL_simplex_) simplex =
        TTL_start_simplex_buffering(near, near + 5, near + 10, right, left, events, events + 1, TTL_get_tile(0, tiler));
    for (int i = 0; i < 3; i++) {
        const NAME(, io_, ) io = TTL_step_buffering(&simplex, TTL_get_tile(i + 1, tiler), TTL_get_tile(i, tiler));
        CHECK(io.imported_to.tensor.base == near + 5 * i && io.to_export_from.tensor.base == near + 5 * ((i + 2) % 3));
        ADD_ONE(io.imported_to, io.to_export_from);
    }
    TTL_finish_buffering(&simplex);

    SCHEME(TTL_duplex_) duplex = TTL_start_duplex_buffering(left, near, right, near + 5, &events, TTL_get_tile(0, tiler));
    for (int i = 0; i < 3; i++) {
        const NAME(, io_, ) io = TTL_step_buffering(&duplex, TTL_get_tile(i, tiler), TTL_get_tile(i, tiler));
        ADD_ONE(io.imported_to, io.to_export_from);
    }
    TTL_finish_buffering(&duplex);

    TTL_blocking_import(tile, TTL_create_const_ext_tensor(far + 12, shape));
    for (int i = 0; i < 12; i++) CHECK(NUMBER(TTL_read_tensor(tile, i)) == i + 4);
    return failed;
}

#undef T
#undef ELEMENT
#undef VALUE
#undef NUMBER
