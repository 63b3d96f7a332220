"""Splits a loop that fetches patches into three short ones, which take turns on a few vectors.

From a coordinate to its result is too long a chain for a processor to overlap many iterations. Apart, the indices,
the patches and the rest each have a third of it.
"""

from collections.abc import Sequence

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant
from ttlgen.language.arithmetic import INT, UINT
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu.gathers import MAX_VECTORS, Patch
from ttlgen.lower.cpu.loops import COUNT
from ttlgen.lower.cpu.registers import Ref, Register, needed_for, vector
from ttlgen.lower.cpu.statements import RegisterCode
from ttlgen.lower.cpu.uniforms import COLUMN, ITERATION
from ttlgen.lower.scalars import Needs

_CHUNK, _VECTOR = ir.Name("chunk"), ir.Name("vector")
_MAX_KEPT, _FEWEST_VECTORS = 96, 4  # vectors on the stack, and iterations of each loop


class Fission:
    """`registers` are those that vary, each after its operands. The caller uses the `terms` at the end."""

    def __init__(self, registers: Sequence[Register], terms: Sequence[Ref]) -> None:
        work = [each for each in registers if not each.is_leaf]
        for_indices = set(needed_for(ref for each in work if isinstance(each.detail, Patch) for ref in each.refs))
        earlier, patches, later = dict[Register, None](), list[Register](), list[Register]()
        for register in work:
            sources = {ref.register for ref in register.refs if _is_computed(ref.register)}
            if not sources <= earlier.keys() or register.op == "put" or register.op.startswith("v_store"):
                later.append(register)
            elif isinstance(register.detail, Patch):
                patches.append(register)
            elif register in for_indices or len(sources) > 1:  # joining two values, as a fraction does, keeps less
                earlier[register] = None
            else:
                later.append(register)
        self._earlier, self._patches, self._later = list(earlier), patches, later
        used_later = {ref.register for each in later for ref in each.refs} | {ref.register for ref in terms}
        self._kept = [each for each in earlier if each in used_later]
        kept = len(self._kept) + sum(map(len, {*map(_indices, patches)})) + sum(each.detail.size for each in patches)
        self._vectors = min(_MAX_KEPT // max(kept, 1), MAX_VECTORS)
        has_runs = any(each.op == "run" for each in work)  # whose pointers last for one iteration
        self.pays = bool(patches) and self._vectors >= _FEWEST_VECTORS and not has_runs

    def split(self, code: RegisterCode, namer: Namer, needs: Needs) -> Statements:
        """Writes the first two loops, and gives the body of the last."""
        self._scalars = [each for each in code.uniforms.statements[ITERATION] if isinstance(each, ir.Let)]
        self._count, self._arrays, self._fetches = ir.Name(namer.fresh("vectors")), Statements(), Statements()
        self._first_body, later = code.statements(self._earlier), Statements()

        def array(wanted: str, lanes: ir.Type, for_each_vector: int = 1) -> ir.Name:
            name = ir.Name(namer.fresh(wanted))
            self._arrays.append(ir.Let(lanes, name, sizes=(self._vectors * for_each_vector,)))
            return name

        indices: dict[tuple[Ref, ...], ir.Name] = {}
        for register in self._patches:
            patch, given, stem = register.detail, _indices(register), register.detail.tensor.name
            if given not in indices:
                name = indices[given] = array(f"{stem}_indices", vector(INT), len(given))
                for axis, ref in enumerate(given):
                    self._first_body.append(ir.Assign(name[len(given) * _VECTOR + axis], code.value(ref)))
            words = array(f"{stem}_patches", vector(UINT), patch.size)
            self._fetches.append(patch.fetch(words, indices[given], self._count, code.value(register.refs[0]), needs))
            name = code.values[register] = ir.Name(namer.fresh(f"{stem}_patch"))
            later.append(constant(name, words + patch.size * _VECTOR, vector(UINT).const.pointer))
        for register in self._kept:
            name = array(f"each_{register.name or 'value'}", vector(register.lane))
            self._first_body.append(ir.Assign(name[_VECTOR], code.values[register]))
            code.values[register] = name[_VECTOR]
        return [*later, *code.statements(self._later)]

    def loop(self, columns: ir.Value, last_body: Statements) -> ir.Statement:
        """Along a row, once it is split."""
        scalars = [constant(COLUMN, _CHUNK + _VECTOR * columns), *self._scalars]
        first, last = (
            ir.For(ir.INDEX, _VECTOR, 0, self._count, after(scalars, body), hint="V_ROLLED")
            for body in (self._first_body, last_body)
        )
        left = ir.call("ttlgen_min", ir.call("ttlgen_ceil", COUNT - _CHUNK, columns), self._vectors)
        body = [constant(self._count, left), *self._arrays, first, *self._fetches, last]
        return ir.For(ir.INDEX, _CHUNK, 0, COUNT, body, self._vectors * columns)


def _is_computed(register: Register) -> bool:
    """In each iteration. A variable comes from the end of the one before."""
    return register.varies and (not register.is_leaf or register.op == "variable")


def _indices(patch: Register) -> tuple[Ref, ...]:
    return tuple(patch.refs[1:])
