"""Checks on the names and paths that a spec puts into C."""

import functools
import re
from pathlib import Path, PurePosixPath

from ttlgen.errors import Error
from ttlgen.spec.text import Text

MAX_LENGTH = 100

_KEYWORDS = frozenset(
    """
    auto break case char const continue default do double else enum extern float for goto if inline int long register
    restrict return short signed sizeof static struct switch typedef union unsigned void volatile while asm typeof
    typeof_unqual main

    alignas alignof and and_eq bitand bitor bool catch class co_await co_return co_yield compl concept const_cast
    consteval constexpr constinit decltype delete dynamic_cast explicit export false friend mutable namespace new
    noexcept not not_eq nullptr operator or or_eq private protected public reinterpret_cast requires static_assert
    static_cast std template this thread_local throw true try typeid typename using virtual xor xor_eq

    global local constant generic kernel read_only write_only read_write uniform pipe complex imaginary vec_step

    NULL EOF BUFSIZ INFINITY NAN MAXFLOAT errno math_errhandling stdin stdout stderr linux unix i386
    """.split()  # noqa: SIM905
)
_RESERVED = re.compile(
    r"(u?(char|short|int|long)|half|float|double|bool|quad|ulonglong)(\d+(x\d+)?)?|bfloat16"  # types
    r"|(u?int(\d+|ptr|max|_(least|fast)\d+)|s?size|ptrdiff|w?char\d*|event|sampler|queue|image\w+|ndrange)_t"
    r"|_.*|.*__.*|(TTL|TTLGEN|ttlgen|CL|CLK|cl|FLT|DBL|HALF|FP|M|HUGE|SEEK|EXIT)_.*"  # others' prefixes
    r"|(U?INT\w*|[SUW]?CHAR|U?SHRT|U?L?LONG|SIZE|PTRDIFF|RAND|WINT|SIG_ATOMIC|FILENAME|FOPEN|TMP|MB_CUR)"  # macros
    r"_(MIN|MAX|BIT|WIDTH)|(BIG|LITTLE|PDP)_ENDIAN|BYTE_ORDER|FD_SETSIZE|NFDBITS|(MATH|RENAME)_[A-Z]+|SNAN\w*"
    r"|W(CONTINUED|EXITED|NOHANG|NOWAIT|STOPPED|UNTRACED)|L_(ctermid|cuserid|tmpnam)|P_tmpdir|(POCL|LLVM|CLANG)_\w+"
    r"|(KMP|omp|cles|IMG|SPIR|ATOMIC|MAX_KERNEL)_\w+|MAX_WORK_DIM|INTTYPE|\w+_SCRATCH_BYTES"
    r"|v_([uif](8|16|32|64)|table|args)|V_(AGAIN|BASE\w*|BEST|BIG_ENDIAN|(MAX_)?BYTES(_[a-z]\w*)?|DISPATCHES|DOT_\w+)"
    r"|V_(FUNCTION|GATHERED|INLINE|HAS_X86_HEADERS|NAME|(REGISTERS|STREAMS|TARGET)(_[a-z]\w*)?|PASS|ROLLED|TWICE)"
    r"|V_(THIS_FILE|UNROLL|X86|BLOCK|FIRST|HALF|IS_KNOWN|IS_SMALL|JOINED|NARROW_BOTTOM|WHOLE)"  # the vector layer's
)
_OPENCL_HEADERS = {path.lower(): path for path in ("CL/cl.h", "OpenCL/opencl.h")}
_HEADER_FAMILIES = re.compile(r"\w*intrin\w*|(std|arm|riscv_|hexagon_|hvx_|wasm_|altivec|corecrt_|vcruntime_)\w*")


def is_reserved(name: str) -> bool:
    """Whether C, C++, OpenCL C or our own code has a use for this name in any scope."""
    return name in _KEYWORDS or _RESERVED.fullmatch(name) is not None or _is_vector_operation(name)


def _is_vector_operation(name: str) -> bool:
    if not name.startswith("v_"):
        return False
    from ttlgen.targets.dialect import C  # which needs the types, whose names are checked here
    from ttlgen.targets.vectors import vector_operations

    return any(name == operation.name for operation in vector_operations(C))


def check_identifier(name: Text) -> None:
    if not (name.isascii() and name.isidentifier() and len(name) <= MAX_LENGTH):
        raise Error(
            name.location,
            f"{name[:MAX_LENGTH]!r} is not a C name; use up to {MAX_LENGTH} ASCII letters, digits and underscores",
        )
    if is_reserved(name):
        raise Error(name.location, f"'{name}' is reserved in C, C++, OpenCL or the generated code; choose another name")


@functools.cache
def _words(file: str) -> frozenset[str]:
    return frozenset(Path(__file__).with_name(file).read_text(encoding="utf-8").split())


def is_in_c_library(name: str) -> bool:
    """Whether C or POSIX declares this name at file scope, perhaps as the float form of a function."""
    forms = name, re.sub(r"(f(32|64|128)?|l|_r)$", "", name)
    return name.endswith("_t") or not _words("libc_names.txt").isdisjoint(forms)


def hidden_header(path: str) -> str | None:
    """The system header that this file would hide, with -I for its own folder or for the one above."""
    file = PurePosixPath(path.lower())  # some file systems ignore letter case
    if file.suffix == ".h" and (file.stem in _words("system_headers.txt") or _HEADER_FAMILIES.fullmatch(file.stem)):
        return _OPENCL_HEADERS.get(str(file), PurePosixPath(path).name)
    return None


def check_function_name(name: Text) -> None:
    if is_reserved(f"{name}_args") or re.match("cl[A-Z]", name):
        raise Error(name.location, f"'{name}' is reserved in OpenCL or the generated code, as the start of other names")
    if is_in_c_library(name):
        raise Error(name.location, f"the C library has a use for the name '{name}'; choose another")


def check_header(path: Text) -> None:
    """Refuse what C leaves undefined, or would end, between the quotes of an #include."""
    if not re.fullmatch(r"[\w.+\- /]+", path) or "//" in path:
        raise Error(path.location, f"{path!r} cannot be included; use letters, digits, spaces and . + - _ /")
