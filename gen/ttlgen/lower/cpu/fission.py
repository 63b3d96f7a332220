"""Splits a loop that fetches patches into three short ones, which take turns on a few vectors.

From a coordinate to its result is too long a chain for a processor to overlap many iterations. Apart, the indices,
the patches and the rest each have a third of it.
"""

from collections.abc import Sequence

from ttlgen import ir
from ttlgen.ir.shorthand import Statements, after, constant
from ttlgen.language.namer import Namer
from ttlgen.lower.cpu.gathers import Patch
from ttlgen.lower.cpu.loops import COUNT
from ttlgen.lower.cpu.registers import Register, needed_for, vector
from ttlgen.lower.cpu.statements import RegisterCode
from ttlgen.lower.cpu.uniforms import COLUMN, ITERATION

_FIRST, _VECTOR = ir.Name("first"), ir.Name("vector")
_MAX_KEPT, _FEWEST_VECTORS = 64, 4  # vectors on the stack, and iterations of each loop


class Fission:
    """`registers` are those that vary, each after its operands."""

    def __init__(self, registers: Sequence[Register]) -> None:
        work = [each for each in registers if not each.is_leaf]
        patches = [each for each in work if isinstance(each.detail, Patch)]
        indices = set(needed_for(ref for patch in patches for ref in patch.refs))
        part: dict[Register, int] = {}
        for register in work:
            sources = {ref.register for ref in register.refs if ref.register in part}
            latest = max((part[each] for each in sources), default=0)
            if isinstance(register.detail, Patch) or register.op == "word":
                part[register] = 1 if latest <= (register.op == "word") else 2
            else:  # a value that joins two others, such as a fraction, leaves less to keep
                is_store = register.op == "put" or register.op.startswith("v_store")
                part[register] = 0 if not latest and not is_store and (register in indices or len(sources) > 1) else 2
        self._parts = [[each for each in work if part[each] == number] for number in range(3)]
        self._kept = {r.register for each in work for r in each.refs if part.get(r.register, 2) < part[each]}
        self._vectors = _MAX_KEPT // max(len(self._kept), 1)
        has_runs = any(each.op == "run" for each in work)  # whose pointers last for one iteration
        self.pays = bool(patches) and self._vectors >= _FEWEST_VECTORS and not has_runs

    def loop(self, code: RegisterCode, namer: Namer, columns: ir.Value, prefetches: Statements) -> ir.Statement:
        """The prefetches go with the patches, while the loads of the other inputs pause."""
        scalars = [each for each in code.uniforms.statements[ITERATION] if isinstance(each, ir.Let)]
        column, count = constant(COLUMN, _FIRST + _VECTOR * columns), ir.Name(namer.fresh("vectors"))
        arrays, loops = Statements(), Statements()
        for registers in filter(None, self._parts):
            body = [*prefetches * (registers is self._parts[1]), *code.statements(registers)]
            for register in filter(self._kept.__contains__, registers):
                name = ir.Name(namer.fresh(f"each_{register.name or ('word' if register.op == 'word' else 'value')}"))
                arrays.append(ir.Let(vector(register.lane), name, sizes=(self._vectors,)))
                body.append(ir.Assign(name[_VECTOR], code.values[register]))
                code.values[register] = name[_VECTOR]
            loops.append(ir.For(ir.INDEX, _VECTOR, 0, count, after([column, *scalars], body), hint="V_ROLLED"))
        left = ir.call("ttlgen_min", ir.call("ttlgen_ceil", COUNT - _FIRST, columns), self._vectors)
        return ir.For(ir.INDEX, _FIRST, 0, COUNT, [constant(count, left), *arrays, *loops], self._vectors * columns)
