"""XNNPACK, or LiteRT's reference kernel, through a LiteRT model of one operator."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType


class Tensor(NamedTuple):
    array: np.ndarray  # of the output, only the shape and type count
    scale: float | Sequence[float] | None = None  # if it is quantised; a sequence runs along `axis`
    zero: int = 0
    is_constant: bool = False  # as weights are, which XNNPACK packs beforehand
    axis: int = 0


class Operator(NamedTuple):
    run: Callable[[], None]
    result: Callable[[], np.ndarray]  # a copy of what the last run wrote


def operator(
    name: str, inputs: Sequence[Tensor], output: Tensor, threads: int | None, options: object = None
) -> Operator:
    """`name` is one of `schema.BuiltinOperator`, and `options` its record, such as `schema.SoftmaxOptionsT(beta=1)`.

    The inputs are copied in here, so a run only computes. With no threads, it is the reference kernel.
    """
    model, kernels = (
        _model(name, inputs, output, options),
        OpResolverType.AUTO if threads else OpResolverType.BUILTIN_REF,
    )
    interpreter = Interpreter(model_content=model, num_threads=threads, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    if threads and all(node["op_name"] != "DELEGATE" for node in interpreter._get_ops_details()):
        raise SystemExit(f"XNNPACK does not take this {name}")
    for index, tensor in enumerate(inputs):
        if not tensor.is_constant:
            interpreter.set_tensor(index, tensor.array)
    return Operator(interpreter.invoke, lambda: interpreter.get_tensor(len(inputs)))


def _model(name: str, inputs: Sequence[Tensor], output: Tensor, options: object) -> bytes:
    buffers, tensors, last = [schema.BufferT()], [], len(inputs)  # buffer 0 stands for none
    for array, scale, zero, is_constant, axis in (*inputs, output):
        tensor = schema.TensorT(shape=list(array.shape), type=getattr(schema.TensorType, array.dtype.name.upper()))
        if scale is not None:
            scales = np.atleast_1d(scale).tolist()
            tensor.quantization = schema.QuantizationParametersT(scale=scales, zeroPoint=[zero] * len(scales))
            tensor.quantization.quantizedDimension = axis
        if is_constant:
            tensor.buffer = len(buffers)
            buffers.append(schema.BufferT(data=np.frombuffer(array.tobytes(), np.uint8)))
        tensors.append(tensor)

    node = schema.OperatorT(inputs=list(range(last)), outputs=[last], builtinOptions=options)
    if options:
        node.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
    variables = [index for index, tensor in enumerate(inputs) if not tensor.is_constant]
    graph = schema.SubGraphT(tensors=tensors, inputs=variables, outputs=[last], operators=[node])
    code = getattr(schema.BuiltinOperator, name)
    codes = [schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code)]
    model = schema.ModelT(version=3, operatorCodes=codes, subgraphs=[graph], buffers=buffers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
