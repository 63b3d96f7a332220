"""ResNet-18 in ONNX Runtime, from PyTorch's weights as they are. It folds the batch normalisations itself."""

from collections.abc import Callable, Mapping

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


def network(state: Mapping[str, np.ndarray], threads: int) -> Callable[[np.ndarray], np.ndarray]:
    """From NCHW to logits."""
    nodes = []

    def node(op: str, *inputs: str, **attributes: object) -> str:
        nodes.append(helper.make_node(op, inputs, [f"value{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def layer(src: str, conv: str, norm: str, stride: int) -> str:
        margin = state[f"{conv}.weight"].shape[-1] // 2
        sums = node("Conv", src, f"{conv}.weight", strides=[stride] * 2, pads=[margin] * 4)
        return node(
            "BatchNormalization", sums, *(f"{norm}.{x}" for x in ("weight", "bias", "running_mean", "running_var"))
        )

    x = node(
        "MaxPool", node("Relu", layer("src", "conv1", "bn1", 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4
    )
    for stage, block in np.ndindex(4, 2):
        name, stride = f"layer{stage + 1}.{block}", 2 if stage and not block else 1
        y = layer(node("Relu", layer(x, f"{name}.conv1", f"{name}.bn1", stride)), f"{name}.conv2", f"{name}.bn2", 1)
        x = node(
            "Relu", node("Add", y, layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2) if stride > 1 else x)
        )
    logits = node("Gemm", node("Flatten", node("GlobalAveragePool", x)), "fc.weight", "fc.bias", transB=1)

    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
            for name, shape in (("src", (1, 3, 224, 224)), (logits, (1, 1000))))  # fmt: skip
    weights = [numpy_helper.from_array(array, name) for name, array in state.items() if array.ndim]
    graph = helper.make_graph(nodes, "resnet18", *ends, weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # between runs, or they would slow ours
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return lambda src: session.run(None, {"src": src})[0]
