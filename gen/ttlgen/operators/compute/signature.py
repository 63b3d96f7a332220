"""The interface of a `compute` kernel."""

import functools
from collections.abc import Mapping

from ttlgen.ir.printer import printed
from ttlgen.language.arithmetic import is_packed
from ttlgen.language.graph import Expr, Graph
from ttlgen.language.loops import MAX_COUNT
from ttlgen.language.program import Program
from ttlgen.operators.interface import Dimension, Interface, Operand, Scalar
from ttlgen.operators.layout import Layout
from ttlgen.plan.extents import Extents
from ttlgen.plan.launches import MAX_ENTRIES
from ttlgen.plan.loop_limits import limits
from ttlgen.plan.normalise import is_swept
from ttlgen.spec.kernel import AXES, Parameter, Tensor
from ttlgen.targets.dialect import C

_ENTRIES = "cpu", "gpu", "gpu_aligned", "gpu_short"
_LONG_ENTRIES = "gpu_long", "gpu_long_aligned", "gpu_part", "gpu_part_aligned"
# A program may need fewer. No name starts another, or Oclgrind would add up their local memory.
_STEP_ENTRIES = "cpu", *(f"gpu_{number:02}" for number in range(1, MAX_ENTRIES))
_TOO_LONG = f"would run more than {MAX_COUNT} times, which is the limit"


class Signature(Extents):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        kernel, engine = program.kernel, program.kernel.written.engine
        self.interface = Interface(
            name=kernel.name,
            origin=kernel.name.location,
            description=(
                *(kernel.description or "Computes each output element like this:").strip().splitlines(),
                "",
                *(f"    {line}" for line in kernel.text.strip().splitlines()),
            ),
            plain=kernel.written.plain,
            has_workspace=program.has_steps,
            is_buffered=kernel.written.scheme != "direct",
            has_small_stack=bool(kernel.written.local_memory),
            sizes=tuple(self.members.values()),
            operands=(
                *(self._tensor(tensor, program) for tensor in kernel.tensors),
                *(array_operand(parameter) for parameter in kernel.parameters if parameter.size),
            ),
            scalars=tuple(Scalar(p.name, p.element) for p in kernel.parameters if not p.size),
            scratch=self._namer.fresh("scratch"),
            engine_context=self._namer.fresh("engine_context") if engine and engine.context else "",
            may_fail=bool(engine and engine.may_fail),
            entries=_STEP_ENTRIES if program.has_steps else _ENTRIES + _LONG_ENTRIES * is_swept(program),
            explain_size=functools.partial(self._long_loops, program),
        )

    def size(self, axis: str, tensor: Tensor | None = None) -> str:
        return printed(self.extent(axis, tensor), C)

    def stride(self, tensor: Tensor, axis: str) -> str:
        return printed(self.stride_of(tensor, axis), C)

    def _long_loops(self, program: Program, layout: Layout, scalars: Mapping[str, int | float]) -> str | None:
        def value(node: Expr) -> int | float:
            if node.op == "param":
                return scalars[node.detail.name]
            if node.op == "size":
                return dict(zip(self.members, layout.sizes, strict=True))[AXES[node.detail]]
            tensor, axis = node.detail
            names = self._tensor(tensor, program).fields
            return layout.dense_fields[tensor.name][names.index(self.size_names[AXES[axis]])]  # type: ignore[index]

        graph, suspects = Graph(program.graph.location, is_limited=False), dict[str, None]()
        for limit in limits(program):
            known = (each for each in limit.arguments if not is_packed(each.type))
            is_passed = limit.is_passed_by(graph, {each: graph.constant(value(each), each.type) for each in known})
            loop = f"the loop over '{limit.loop.counter_name}' at {limit.loop.location}"
            if is_passed:
                return f"{loop} {_TOO_LONG}"
            if is_passed is None:
                suspects[loop] = None
        return f"{' or '.join(suspects)} {_TOO_LONG}, or else an input is empty or too large" if suspects else None

    def _tensor(self, tensor: Tensor, program: Program) -> Operand:
        axes, is_output = self.axes_of(tensor), tensor in program.kernel.outputs
        may_alias = tuple(each.name for each in program.replaceable_by(tensor)) if is_output else ()
        sizes = [self.size_names[axis] for axis in axes if self.has_own_size(tensor, axis)]
        strides = {name: self.size(axis, tensor) for axis, name in self.strides.items() if axis in axes}
        strides |= {"channel_stride": str(tensor.channels)} if tensor.planar else {}
        strides |= {"batch_stride": "batches"}
        dimensions = (
            *([Dimension(str(tensor.pixel), "1")] if tensor.pixel > 1 else []),
            *([Dimension(self.size("x", tensor), str(tensor.pixel))] if tensor.has("x") else []),
            *([Dimension(self.size("y", tensor), self.stride(tensor, "y"))] if self.is_rotated and "y" in axes else []),
            *(Dimension(size, f"args->{tensor.name}.{stride}") for stride, size in strides.items()),
        )
        names = dict(zip(self.axes, ("channel", "x", "y") if self.is_rotated else self.axes, strict=True))
        lacking = [name for axis, name in names.items() if axis not in axes]
        notes = (
            f"{'Output' if is_output else 'Input'} of {tensor.element.name}",
            tensor.channels and f"{tensor.channels} {'planar' if tensor.planar else 'interleaved'} channels",
            tensor.has_any_channels and "interleaved channels",
            f"a histogram of {tensor.size} bins"
            if tensor.size
            else lacking and f"the same at every {' and '.join(lacking)}",
            tensor.is_stepped
            and f"read in steps of {', '.join(map(str, tensor.step[self.is_rotated : len(self.axes)]))}",
            may_alias and f"may be the same tensor as {' or '.join(may_alias)}",
        )
        note = "; ".join(part for part in notes if part)
        return Operand(
            tensor.name, tensor.element, is_output, (*sizes, *strides), dimensions, note, may_alias=may_alias
        )


def array_operand(parameter: Parameter) -> Operand:
    note = f"An array of {parameter.size} {parameter.element.name}"
    return Operand(parameter.name, parameter.element, False, (), (Dimension(str(parameter.size), "1"),), note)
