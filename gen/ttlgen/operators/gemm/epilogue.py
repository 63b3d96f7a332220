"""Prints the function that turns one element of the product into one of c."""

from ttlgen import ir
from ttlgen.language.arithmetic import DOUBLE, is_float, is_packed
from ttlgen.language.graph import Expr, in_order
from ttlgen.language.namer import Namer
from ttlgen.language.ranges import Ranges
from ttlgen.language.simplify import simplified
from ttlgen.language.vocabulary import LIBRARY_CALLS
from ttlgen.lower.scalars import Needs, Scalars, arrays_in
from ttlgen.operators.gemm.product import Product
from ttlgen.spec.kernel import AXES, Tensor
from ttlgen.spec.types import ElementType
from ttlgen.targets.dialect import Dialect


class Epilogue:
    def __init__(self, product: Product, dialect: Dialect) -> None:
        self._product, self._dialect = product, dialect
        program, ranges = product.epilogue, Ranges()
        (result,) = simplified(program.graph, list(program.results.values()), ranges)
        nodes = in_order([result])
        self.needs = Needs(program.kernel.name)
        self.unpack_input, self.unpack_output = self._unpacker(product.element), self._unpacker(product.output)
        declared = [given.element for given in program.kernel.arguments.values()]
        types = product.accumulator, product.output, *declared, *(node.type for node in nodes)
        self.uses_floats, self.uses_double = any(map(is_float, types)), DOUBLE in types

        namer = Namer(["args", "product", "batch", "y", "x", *LIBRARY_CALLS])
        self._printer = printer = Scalars(ranges, namer, self.needs, arrays_in(nodes))
        leaves = [node for node in nodes if node.op in ("load", "param", "position", "size")]
        printer.compute([result], {node: (ir.Name(self._leaf(node)), node.type) for node in leaves})
        printer.emit(ir.Jump("return", printer.stored(result, product.output)), result)
        self.statements = printer.statements

    def _unpacker(self, element: ElementType) -> str:
        return self.needs.helper("unpack", element) if is_packed(element) else ""

    def _leaf(self, node: Expr) -> str:
        match node.op:
            case "position":
                return AXES[node.detail]
            case "size":
                return f"({self._dialect.type(node.type)}){self._product.sizes['nm'[node.detail]]}"
            case "param":
                return f"args->{node.detail.name}"
        tensor = node.detail.tensor
        return self._loaded(tensor) if tensor in self._product.extras else "product"

    def _loaded(self, tensor: Tensor) -> str:
        member, name = f"args->{tensor.name}", self._printer.namer.fresh(tensor.name)
        terms = {"y": f"y * {member}.row_stride", "x": "x"}
        index = " + ".join([f"batch * {member}.batch_stride", *(terms[axis] for axis in terms if tensor.has(axis))])
        self._printer.emit(ir.Let(ir.Type(tensor.element).const, ir.Name(name), ir.Name(f"{member}.data[{index}]")))
        return name
