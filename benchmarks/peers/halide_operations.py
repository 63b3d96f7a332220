"""Each operation of a kernel in Halide, in the narrowest type that holds it."""

import operator

import halide as hl

from ttlgen.language.arithmetic import COMPARISONS, FLOAT, MODULAR, is_float, limits
from ttlgen.language.graph import Expr
from ttlgen.language.ranges import Range, Ranges
from ttlgen.spec.types import SCALARS, ElementType

NARROW = [SCALARS[name] for name in ("uchar", "char", "ushort", "short", "int", "uint")]
ROUNDER = 1.5 * 2**23  # a float that is added to it is rounded, and left in the low bits
OPERATIONS = {
    **MODULAR,
    **COMPARISONS,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "~": operator.invert,
    "neg": operator.neg,
    "fma": lambda a, b, c: a * b + c,
    "rint": hl.round,
    "round": lambda a: hl.floor(a + 0.5),  # which differs only at negative ties
    "exp": hl.fast_exp,
    "log": hl.fast_log,
    "pow": hl.fast_pow,
    "tanh": lambda a: 2 / (1 + hl.fast_exp(-2 * a)) - 1,  # Halide's own calls libm for each lane
}


def type_of(element: ElementType) -> hl.Type:
    kind = {"signed": hl.Int, "unsigned": hl.UInt, "float": hl.BFloat if element.name == "bfloat16" else hl.Float}
    return kind[element.kind](8 * element.size)


def constant(value: float, element: hl.Type) -> hl.Expr:
    return hl.cast(element, hl.f64(value) if isinstance(value, float) else value)


def narrowest(ranges: Ranges, *nodes: Expr) -> hl.Type:
    """Positions are `long` in a kernel, and 32 bits in Halide."""
    if is_float(nodes[0].type):
        return type_of(nodes[0].type)
    spread = Range.around(bound for node in nodes for bound in ranges[node])
    widest = SCALARS["int"] if spread.is_like_position else nodes[0].type
    return type_of(next((element for element in NARROW if spread.fits(element)), widest))


def operands_of(node: Expr) -> tuple[Expr, ...]:
    """A saturating cast does its own rounding, since Halide's `round` takes only half of an AVX-512 vector."""
    return node.operands[0].operands if _rounds_to_narrow(node) else node.operands


def applied(node: Expr, operands: list[hl.Expr], ranges: Ranges) -> hl.Expr:
    """The result has the node's value, in any type that holds it."""

    def as_type(element, values=operands):
        return [hl.cast(element, value) for value in values]

    match node.op:
        case "const":
            return constant(node.detail, narrowest(ranges, node))
        case "cast":
            return _converted(node, operands[0], ranges)
        case "convert":
            return hl.i32(operands[0])
        case "select":
            return hl.select(operands[0], *as_type(narrowest(ranges, node), operands[1:]))
        case "&&" | "||":
            return MODULAR[node.op[0]](*as_type(hl.Bool()))
        case "&" if (mask := node.operands[1].detail) == 1 and node.operands[1].is_constant:
            return operands[0] % (mask + 1)  # which Halide can fold once it has unrolled a loop
        case "+" if node.operands[1].is_constant and narrowest(ranges, node) == hl.Int(32):
            return hl.i32(operator.add(*as_type(hl.UInt(32))))  # or Halide finds a rounding shift, which x86 lacks
        case "min" | "max" if operands[0].type().is_int() and operands[0].type().bits() > operands[1].type().bits():
            return getattr(hl, node.op)(*as_type(operands[0].type()))  # as Halide expects of a saturating cast
        case op if op in COMPARISONS:
            return COMPARISONS[op](*as_type(narrowest(ranges, *node.operands)))
        case op if op in MODULAR and not ranges.wraps(node):
            return MODULAR[op](*as_type(narrowest(ranges, node)))
    element = type_of(node.type) if ranges.wraps(node) else narrowest(ranges, node, *node.operands)
    match node.op:
        case "/" if element.is_float() or min(ranges[operand].min for operand in node.operands) >= 0:
            return operator.truediv(*as_type(element))
        case "/":
            return hl.div_round_to_zero(*as_type(element))
        case "%":
            return hl.mod_round_to_zero(*as_type(element))
    return (OPERATIONS.get(node.op) or getattr(hl, node.op))(*as_type(element))


def _converted(cast: Expr, value: hl.Expr, ranges: Ranges) -> hl.Expr:
    element, source = type_of(cast.type), cast.operands[0]
    if is_float(cast.type):
        return hl.cast(element, value)
    if not is_float(source.type):
        return hl.cast(element, value) if ranges.wraps(cast) else value
    ends = [constant(float(end), value.type()) for end in limits(cast.type)]
    if _rounds_to_narrow(cast):
        return hl.cast(element, hl.reinterpret(hl.Int(32), hl.clamp(value, *ends) + ROUNDER))
    return hl.cast(element, hl.clamp(value, *ends))


def _rounds_to_narrow(node: Expr) -> bool:
    is_narrowing = node.op == "cast" and not is_float(node.type) and node.type.size < 4
    return is_narrowing and node.operands[0].op == "rint" and node.operands[0].type is FLOAT
