"""Calls PyTorch on a GPU at its least cost for each call, and times it as ttlgen is timed."""

import itertools
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
import torch
import torch._inductor.config
from torch._inductor.codecache import PyCodeCache
from torch._inductor.output_code import CompiledFxGraph

import workers
from timing import Timer, back_to_back

Peer = tuple[Timer, list[np.ndarray]]  # with its outputs

DEVICE = "cuda"

torch._inductor.config.compile_threads = 1  # each worker has one core
torch._inductor.config.size_asserts = torch._inductor.config.alignment_asserts = False
torch.backends.cuda.matmul.allow_tf32 = torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False


def placed(value: Any) -> Any:
    return torch.from_numpy(value).to(DEVICE) if isinstance(value, np.ndarray) else value


def eager(run: Callable[[], Any]) -> Peer:
    """`run` fills tensors that exist already, and returns them."""
    workers.run_alone()
    result = run()
    outputs = [part.cpu().numpy() for part in (result if isinstance(result, tuple | list) else [result])]
    return back_to_back(run, torch.cuda.synchronize), outputs


def compiled(function: Callable[..., Any], **arguments: Any) -> Peer:
    """Calls the module that `torch.compile` generates, without the guards and wrappers that cost more than a launch."""
    calls, call = [], CompiledFxGraph.__call__

    def first_call(graph: CompiledFxGraph, inputs: list[Any]) -> Any:
        calls.append((graph.cache_key, inputs.copy()))
        workers.run_alone()  # it times several versions of each kernel
        return call(graph, inputs)

    torch.compiler.reset()  # or else a function that has met many shapes would run uncompiled
    torch.cuda.empty_cache()
    with mock.patch.object(CompiledFxGraph, "__call__", first_call):
        torch.compile(function, dynamic=False, fullgraph=True)(**arguments)
    [(key, inputs)] = calls
    module = next(module for module in reversed(PyCodeCache.modules) if module.key == key)
    _allocate_once(module, inputs)
    return eager(lambda: module.call(inputs.copy()))


def _allocate_once(module: Any, inputs: list[Any]) -> None:
    """From now on, each call gets the outputs and temporaries of this one."""
    name, buffers = f"empty_strided_{DEVICE}", []

    def allocate(shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        buffers.append(torch.empty_strided(shape, strides, dtype=dtype, device=DEVICE))
        return buffers[-1]

    setattr(module, name, allocate)
    module.call(inputs.copy())
    again = itertools.cycle(buffers)
    setattr(module, name, lambda *_: next(again))
