"""Runs invert.cl on the device that PYOPENCL_CTX selects, or else on the first that works."""

import os
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array

import ttlgen

WIDTH, HEIGHT = 301, 203

os.chdir(Path(__file__).parent)  # PoCL cannot take an include path with spaces, so keep the paths relative
queue = ttlgen.default_queue()
program = cl.Program(queue.context, Path("invert.cl").read_text()).build("-cl-std=CL1.2 -I . -I ../../out")

image = np.random.default_rng(0).integers(256, size=(HEIGHT, WIDTH), dtype=np.uint8)
source = cl.array.to_device(queue, image)
target = cl.array.zeros_like(source)
groups = queue.device.max_compute_units
program.invert_image(queue, (groups,), (1,), source.data, target.data, np.uint32(WIDTH), np.uint32(HEIGHT))

if not np.array_equal(target.get(), 255 - image):
    sys.exit("OpenCL: the result is wrong")
print(f"OpenCL: inverted {WIDTH} x {HEIGHT} pixels correctly on {queue.device.name}")
