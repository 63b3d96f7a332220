"""Random matrices, and NumPy's answer for them."""

import numpy as np

DTYPES = {"float": "float32", "double": "float64", "half": "float16", "char": "int8", "uchar": "uint8"}
OUTPUTS = DTYPES | {"char": "int32", "uchar": "uint32"}

generator = np.random.default_rng(0)


def random(shape, dtype):
    if np.dtype(dtype).kind == "f":
        return generator.standard_normal(shape).astype(dtype)
    return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def assert_product(got, a, b, old=0, alpha=1, beta=0):
    if a.dtype.kind != "f":
        exact = alpha * (a.astype(np.int64) @ b.astype(np.int64)) + beta * np.int64(old)
        np.testing.assert_array_equal(got, exact.astype(got.dtype), strict=True)
        return
    x, y, scaled = a.astype(float), b.astype(float), beta * np.float64(old) if beta else 0
    exact, magnitude = alpha * (x @ y) + scaled, abs(alpha) * (abs(x) @ abs(y)) + abs(scaled)
    summing, storing = np.finfo(np.result_type(a, np.float32)), np.finfo(got.dtype)
    allowed = (3 + a.shape[-1] ** 0.5) * summing.eps * magnitude + storing.eps * (abs(exact) + storing.tiny)
    assert got.shape == exact.shape
    assert (abs(got - exact) <= allowed).all(), f"{a.shape} by {b.shape}"
