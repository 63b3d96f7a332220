/* Repeats a call whose names, types, shapes and strides Python has already checked. See shortcut.py.
 * It declares what it needs of the stable ABIs of Python and NumPy, so that their headers need not be installed. */
#include <stddef.h>
#include <string.h>

typedef struct object object;
typedef object *function(object *self, object *args, object *keywords);
typedef struct { const char *name; function *call; int flags; const char *doc; } method;

/* shortcut.py fills this in, by these names. */
struct {
    void (*Py_IncRef)(object *), (*Py_DecRef)(object *);
    object *(*PyBytes_FromStringAndSize)(const char *, ptrdiff_t);
    int (*PyBytes_AsStringAndSize)(object *, char **, ptrdiff_t *);
    object *(*PyCFunction_NewEx)(method *, object *self, object *module);
    int (*PyDict_Next)(object *, ptrdiff_t *position, object **key, object **value);
    void (*PyErr_Clear)(void);
    int (*PyErr_ExceptionMatches)(object *);
    object *(*PyErr_Occurred)(void);
    void *(*PyEval_SaveThread)(void);
    void (*PyEval_RestoreThread)(void *);
    object *(*PyObject_Call)(object *, object *args, object *keywords);
    object *(*PyObject_CallFunctionObjArgs)(object *, ...);
    object *(*PyObject_GetItem)(object *, object *);
    object *(*PyTuple_GetItem)(object *, ptrdiff_t);
    object *(*PyTuple_New)(ptrdiff_t);
    int (*PyTuple_SetItem)(object *, ptrdiff_t, object *);
    ptrdiff_t (*PyTuple_Size)(object *);
    int (*PyType_IsSubtype)(object *, object *);
    const char *(*PyUnicode_AsUTF8AndSize)(object *, ptrdiff_t *);
} python;
object *none, *ndarray, *exception;
ptrdiff_t header_bytes; /* of every object; its type comes last */

typedef struct { char *data; int rank; ptrdiff_t *shape, *strides; object *base, *dtype; int flags; } array;

static const void *body_of(object *value) { return (char *)value + header_bytes; }
static object *type_of(object *value) { return ((object *const *)body_of(value))[-1]; }
static const array *array_of(object *value) { return python.PyType_IsSubtype(type_of(value), ndarray) ? body_of(value) : NULL; }

enum { MAX_ARGUMENTS = 32, MAX_BYTES = 4096 };

/* The fields of Plan in shortcut.py. */
enum { FUNCTION_AND_OFFSETS, STRUCT, MAKERS, PICK_OUTPUTS };
typedef struct { int (*kernel)(const void *args, ptrdiff_t batches); ptrdiff_t batches, offsets[MAX_ARGUMENTS]; } call;

typedef struct { size_t length; char bytes[MAX_BYTES]; } text;

static inline void append(text *to, const void *from, size_t length)
{
    if (length && to->length + length <= MAX_BYTES) memcpy(to->bytes + to->length, from, length);
    to->length += length;
}

/* All that the checks in Python look at, but for the values of scalars. Empty if it is too long. */
object *describe(object *keywords)
{
    text key;
    object *name, *value;
    key.length = 0;
    for (ptrdiff_t position = 0, length; python.PyDict_Next(keywords, &position, &name, &value);) {
        const char *const letters = python.PyUnicode_AsUTF8AndSize(name, &length);
        if (!letters) return NULL;
        append(&key, (const void *[]){type_of(value)}, sizeof(void *));
        append(&key, &length, sizeof length);
        append(&key, letters, (size_t)length);
        const array *const tensor = array_of(value);
        if (!tensor) continue;
        append(&key, &tensor->dtype, sizeof tensor->dtype);
        append(&key, (int[]){tensor->flags, tensor->rank}, sizeof(int[2]));
        for (int axis = 0; axis < tensor->rank; axis++)
            append(&key, (ptrdiff_t[]){tensor->shape[axis], tensor->strides[axis]}, sizeof(ptrdiff_t[2]));
    }
    return python.PyBytes_FromStringAndSize(key.bytes, key.length <= MAX_BYTES ? (ptrdiff_t)key.length : 0);
}

static void copy_bytes(void *to, object *bytes)
{
    char *from;
    ptrdiff_t length;
    python.PyBytes_AsStringAndSize(bytes, &from, &length);
    memcpy(to, from, (size_t)length);
}

/* Whether the kernel ran. `values` gets the arrays and the scalars' bytes: those given, and then new outputs. */
static int run(object *plan, object *keywords, object *values)
{
    call planned;
    _Alignas(16) char args[MAX_BYTES];
    copy_bytes(&planned, python.PyTuple_GetItem(plan, FUNCTION_AND_OFFSETS));
    copy_bytes(args, python.PyTuple_GetItem(plan, STRUCT));
    object *const makers = python.PyTuple_GetItem(plan, MAKERS);
    for (ptrdiff_t k = 0, position = 0, count = python.PyTuple_Size(values); k < count; k++) {
        object *const maker = python.PyTuple_GetItem(makers, k), *value = none;
        python.PyDict_Next(keywords, &position, NULL, &value);
        if (maker == none) python.Py_IncRef(value);
        else if (!(value = python.PyObject_CallFunctionObjArgs(maker, value == none ? NULL : value, NULL))) return 0;
        python.PyTuple_SetItem(values, k, value);
        const array *const tensor = array_of(value);
        if (tensor) memcpy(args + planned.offsets[k], &tensor->data, sizeof tensor->data);
        else copy_bytes(args + planned.offsets[k], value);
    }
    void *const thread = python.PyEval_SaveThread();
    const int status = planned.kernel(args, planned.batches);
    python.PyEval_RestoreThread(thread);
    return status == 0;
}

/* `self` is the plans and the general function. That gets every call which is new or fails, and explains failures. */
static object *shortcut(object *self, object *args, object *keywords)
{
    object *const key = keywords && !python.PyTuple_Size(args) ? describe(keywords) : NULL;
    object *const plan = key ? python.PyObject_GetItem(python.PyTuple_GetItem(self, 0), key) : NULL;
    object *const values = plan ? python.PyTuple_New(python.PyTuple_Size(python.PyTuple_GetItem(plan, MAKERS))) : NULL;
    const int has_run = values && run(plan, keywords, values);
    object *const outputs = has_run ? python.PyObject_CallFunctionObjArgs(python.PyTuple_GetItem(plan, PICK_OUTPUTS), values, NULL) : NULL;
    python.Py_DecRef(values);
    python.Py_DecRef(plan);
    python.Py_DecRef(key);
    if (has_run) return outputs;
    if (python.PyErr_Occurred() && !python.PyErr_ExceptionMatches(exception)) return NULL; /* an interrupt */
    python.PyErr_Clear();
    return python.PyObject_Call(python.PyTuple_GetItem(self, 1), args, keywords);
}

object *new_shortcut(object *plans_and_general)
{
    static method definition = {"kernel", shortcut, 3 /* METH_VARARGS | METH_KEYWORDS */, NULL};
    return python.PyCFunction_NewEx(&definition, plans_and_general, NULL);
}
