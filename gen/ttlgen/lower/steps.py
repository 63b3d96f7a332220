"""The function that runs one step of a plan. It finds the arrays in the workspace, and gives the step its arguments."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant, do, function, pointer
from ttlgen.language.graph import in_order
from ttlgen.lower.cpu.calls import SCRATCH
from ttlgen.lower.cpu.schedule import Schedule
from ttlgen.lower.scalars import ARGS
from ttlgen.plan.extents import SIZES, STRIDES, Extents
from ttlgen.plan.steps import PARTS, Array, Plan, Step, Total
from ttlgen.sizes import CACHE_LINE
from ttlgen.spec.kernel import AXES, Tensor

_BATCHES, _WORKSPACE, _STEP, OWN, _PAIRS, _WORKER, _WORKERS = map(
    ir.Name, ["batches", "workspace", "step", "own", "pairs", "worker", "workers"]
)
_BYTES, _ALWAYS = pointer("char", "global"), ir.value(1)


def arrays_of(plan: Plan) -> list[Array]:
    """In the order in which they lie. Each starts on a cache line."""
    return list(dict.fromkeys(plan.arrays.values()))


def pointers(plan: Plan) -> list[ir.Let]:
    """To each array."""
    found, end = list[ir.Let](), _WORKSPACE + 0
    for array in arrays_of(plan):
        own = pointer(array.element, "global")
        found.append(constant(ir.Name(array.name), ir.Cast(own, end), own))
        lines = ir.call("ttlgen_ceil", array.element.size * _BATCHES * _count(array), CACHE_LINE)
        end = ir.Cast(_BYTES, found[-1].name) + CACHE_LINE * lines
    return found


def parameters(plan: Plan) -> list[ir.Let]:
    """Those that `pointers` and `own_arguments` need."""
    args = ir.Let(pointer(f"{plan.program.kernel.name}_args", is_const=True), ARGS)
    return [args, ir.Let(ir.INDEX, _BATCHES), ir.Let(ir.INDEX, PARTS), ir.Let(_BYTES, _WORKSPACE)]


def run_step(
    plan: Plan, schedules: Sequence[Schedule], fields: Sequence[dict[str, tuple[str, ...]]], paired: Step | None
) -> ir.Function:
    """`fields` has the members of each operand of each step, in the order of the step's struct.

    The `paired` step counts pairs of bytes instead, if it is given the tables for that.
    """
    name, in_vectors = plan.program.kernel.name, any(schedule.is_vector for schedule in schedules)
    body: Statements = []
    for number, (step, schedule, operands) in enumerate(zip(plan.steps, schedules, fields, strict=True)):
        own_name = step.program.kernel.name
        scratch = [SCRATCH.arrow(own_name).address] * bool(schedule.bytes)
        share = f"V_NAME({own_name}_share)" if schedule.is_vector else f"{own_name}_share"
        shared = do(share, OWN.address, _BATCHES, *scratch, _WORKER, _WORKERS)
        in_pairs = do(f"{own_name}_in_pairs", OWN.address, _BATCHES, _PAIRS, _WORKER, _WORKERS)
        run = [
            own_arguments(plan, step, operands, lambda _: ir.value(0)),  # a worker joins the totals of each batch item
            ir.If(_PAIRS, [in_pairs], [shared]) if step is paired else shared,
        ]
        body += [ir.Comment(f"{step.purpose}."), ir.If(ir.all_of(_STEP.equals(number), *has_work(step)), run)]
    given = [
        *parameters(plan),
        *[ir.Let(pointer(f"{name}_scratch"), SCRATCH)] * any(schedule.bytes for schedule in schedules),
        *[ir.Let(pointer(f"{name}_pairs"), _PAIRS)] * bool(paired),
        *(ir.Let(ir.INDEX, each) for each in (_STEP, _WORKER, _WORKERS)),
    ]
    whole = function(f"V_NAME({name}_step)" if in_vectors else f"{name}_step", given, after(pointers(plan), body))
    return replace(whole, qualifier="V_FUNCTION" if in_vectors else "static")


def _count(array: Array) -> ir.Value:
    return array.size.width * array.size.height * array.size.depth


def has_work(step: Step) -> list[ir.Value]:
    """A running output, or one without x, has a value even if nothing goes into it."""
    outputs, (width, height, depth) = step.program.kernel.outputs, step.size
    sizes = [depth]
    if not any(output.running for output in outputs):
        sizes += [height, *[width] * all(output.has("x") for output in outputs)]
    return [size > 0 for size in sizes if ir.constant_of(size) is None]


def gathers_if(plan: Plan) -> dict[Tensor, ir.Value]:
    """For each input that is gathered from, the test that the picture has some place for which it is read."""
    tests = defaultdict[Tensor, list[ir.Value]](list)
    for step in plan.steps:
        nodes, (width, height, depth) = step.program.nodes, step.size
        of_rows = (value for (output, _), value in step.program.results.items() if not output.has("x"))
        without_columns = set(in_order(of_rows, {node for node in nodes if node.op == "reduce"}))
        for node in (node for node in nodes if node.op == "gather"):
            sizes = [*[width] * (node not in without_columns), height, depth]
            given = [size > 0 for size in sizes if ir.constant_of(size) is None]
            tests[plan.origins.get(node.detail.tensor, node.detail.tensor)].append(
                ir.all_of(*given) if given else _ALWAYS
            )
    return {tensor: _ALWAYS if _ALWAYS in each else ir.any_of(*dict.fromkeys(each)) for tensor, each in tests.items()}


def own_arguments(
    plan: Plan, step: Step, operands: dict[str, tuple[str, ...]], total: Callable[[Total], ir.Value]
) -> ir.Let:
    kernel, whole = step.program.kernel, Extents(plan.program)
    tensors = {str(tensor.name): plan.origins.get(tensor, tensor) for tensor in kernel.tensors}
    arrays = {str(tensor.name): plan.arrays[tensor] for tensor in kernel.tensors if tensor in plan.arrays}
    values = [step.size[AXES.index(axis)] for axis in Extents(step.program).members]
    strides = {STRIDES[own]: axis for own, axis in zip("yz", step.axes[1:], strict=True)}  # the kernel's axis for each
    for name, fields in operands.items():
        given, members = ARGS.arrow(name), dict[str, ir.Value]()
        if array := arrays.get(name):
            along = dict(zip(array.axes[1:], (array.size.width, array.size.width * array.size.height), strict=True))
            members = {field: along[axis] for field, axis in strides.items()} | {"batch_stride": _count(array)}
        elif tensor := tensors.get(name):
            members = {field: whole.stride_of(tensor, axis) for field, axis in strides.items()}
            members |= {SIZES[own]: whole.extent(axis, tensor) for own, axis in zip(AXES, step.axes, strict=True)}
        data = ir.Name(array.name) if array else given.dot("data")
        values.append(ir.braces(data, *(members.get(each) or given.dot(each) for each in fields)) if fields else given)
    scalars = step.values | {each.parameter: total(each) for each in step.totals}
    values += (scalars.get(each) or ARGS.arrow(each.name) for each in kernel.parameters if not each.size)
    return constant(OWN, ir.braces(*values), ir.Type(f"{kernel.name}_args"))
