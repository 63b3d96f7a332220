"""Views what other libraries hold on the host as NumPy arrays."""

import contextlib
import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

from ttlgen.language.arithmetic import is_float
from ttlgen.operators.interface import Operand
from ttlgen.runtime.packed import Packed
from ttlgen.spec.types import ElementType

_HOST_DEVICES = 1, 3, 11  # in DLPack: a CPU, and memory that CUDA or ROCm has pinned
_UNSIGNED, _BFLOAT = 1, 4  # DLPack's codes
_PIXELS = {"L": "u1", "P": "u1", "I": "i4", "F": "f4", "RGBA": "u1", "CMYK": "u1"}  # which Pillow stores with no gaps

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def dtype_of(element: ElementType) -> np.dtype[Any]:
    """NumPy has no bfloat16 of its own, so those travel as their bits."""
    return np.dtype("uint16" if element.name == "bfloat16" else element.numpy)


def check_type(operand: Operand, dtype: np.dtype[Any]) -> None:
    wanted = operand.element
    if dtype != dtype_of(wanted) and str(dtype) != wanted.numpy and (str(dtype), wanted.name) != ("bool", "uchar"):
        raise TypeError(f"'{operand.name}' holds {dtype}; expected {wanted.numpy}")


def as_array(operand: Operand, value: Any) -> Any:
    """A list is converted. NumPy's and pyopencl's arrays stay as they are, and any other shares its memory."""
    if _is_masked(value):
        raise TypeError(f"'{operand.name}' is masked, and a kernel would ignore the mask; pass .filled() or .data")
    if isinstance(value, np.ndarray | Packed | None) or hasattr(value, "base_data"):
        return value
    if isinstance(value, list | tuple) and not operand.is_output and operand.element.name != "bfloat16":
        return _of_list(operand, value)
    array = _shared(operand, value)
    if array is None or (operand.is_output and array.flags.owndata):  # results would not reach the caller
        found = type(value).__name__
        raise TypeError(f"'{operand.name}' must be an array of {operand.element.numpy}, not this {found}")
    return array


def as_number(value: Any) -> Any:
    """The Python number in a scalar or a one-element array of any library. Anything else stays as it is."""
    if hasattr(value, "item") and not _is_masked(value):
        with contextlib.suppress(ValueError, RuntimeError):  # NumPy's and PyTorch's errors for several elements
            return value.item()
    return value


def _is_masked(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_masked, value))
    return isinstance(value, np.ndarray) and hasattr(value, "mask")  # naming np.ma would import it


def _of_list(operand: Operand, values: Any) -> Any:
    with contextlib.suppress(ValueError, TypeError, OverflowError):  # ragged, or not numbers
        array = np.array(values, dtype_of(operand.element))
        if is_float(operand.element) or array.tolist() == np.array(values, object).tolist():
            return array
    wanted = f"an array of {operand.element.numpy}, or a list of values that fit that type, in rows of equal length"
    raise TypeError(f"'{operand.name}' must be {wanted}")


def _shared(operand: Operand, value: Any) -> Any:
    if isinstance(value, np.generic):  # a scalar cannot change, so it is copied, whatever protocols it has
        return np.array(value)
    if hasattr(value, "__dlpack_device__"):  # the tracers of jax.jit have only __dlpack__, and no memory
        return _of_dlpack(operand, value)
    if hasattr(value, "getbands") and (pixels := _of_pillow(value)) is not None:
        return pixels
    if "__array_interface__" in dir(value):  # hasattr would make Pillow copy its pixels
        return np.asarray(value)
    with contextlib.suppress(TypeError):
        return np.asarray(memoryview(value))


def _of_dlpack(operand: Operand, tensor: Any) -> Any:
    name, device = operand.name, None
    with contextlib.suppress(ValueError):  # for a device that DLPack does not know
        device, _ = tensor.__dlpack_device__()
    if device not in _HOST_DEVICES:
        raise TypeError(f"'{name}' is on {getattr(tensor, 'device', f'the DLPack device {device}')}, not on the host")
    if hasattr(tensor, "is_neg") and tensor.is_neg():  # PyTorch would export it without the sign
        raise TypeError(f"'{name}' is negated lazily; pass .resolve_neg()")
    try:
        return np.from_dlpack(_as_bits(tensor) if operand.element.name == "bfloat16" else tensor)
    except (BufferError, RuntimeError) as error:
        found = getattr(tensor, "dtype", "elements")
        problem = f"cannot view '{name}', which holds {found}, as an array of {operand.element.numpy}"
        raise TypeError(f"{problem}: {error}") from None


def _as_bits(tensor: Any) -> Any:
    """Exports the same memory, with bfloat16 as the unsigned integers that NumPy can take."""

    def export(**options: object) -> object:
        capsule = tensor.__dlpack__(**options)
        name, word = _capsule_name(capsule), ctypes.sizeof(ctypes.c_void_p)
        header = 16 + 2 * word if name == b"dltensor_versioned" else 0  # the version, the owner and the flags
        code = ctypes.c_uint8.from_address(_capsule_pointer(capsule, name) + header + word + 12)  # past device and rank
        code.value = _UNSIGNED if code.value == _BFLOAT else code.value
        return capsule

    return type("Bits", (), {"__dlpack__": staticmethod(export), "__dlpack_device__": tensor.__dlpack_device__})()


class _ArrowArray(ctypes.Structure):
    """The start of that struct."""

    _fields_ = (
        ("sizes", ctypes.c_int64 * 5),
        ("buffers", ctypes.POINTER(ctypes.c_void_p)),
        ("children", ctypes.POINTER(ctypes.c_void_p)),
    )


def _of_pillow(image: Any) -> Any:
    """Its array interface would copy the pixels. Through Arrow it shares them, if it holds them in one block."""
    image.load()
    if image.mode not in _PIXELS or image.readonly or not (hasattr(image, "__arrow_c_array__") and min(image.size)):
        return None
    try:
        _, capsule = image.__arrow_c_array__()
    except ValueError:
        return None
    pixels, channels = _ArrowArray.from_address(_capsule_pointer(capsule, b"arrow_array")), len(image.getbands())
    start = (_ArrowArray.from_address(pixels.children[0]) if channels > 1 else pixels).buffers[1]
    shape = image.height, image.width, *[channels] * (channels > 1)
    interface = {"version": 3, "shape": shape, "typestr": np.dtype(_PIXELS[image.mode]).str, "data": (start, True)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=capsule))
