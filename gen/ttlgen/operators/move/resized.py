"""An operator from `src` to a `dst` of another size. Its arguments are those of a `compute` kernel."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from ttlgen.errors import Error
from ttlgen.language.arithmetic import converted, is_float
from ttlgen.language.program import compile_text
from ttlgen.operators.compute.binder import ComputeBinder
from ttlgen.operators.compute.signature import Signature
from ttlgen.operators.layout import Layout, Placed
from ttlgen.spec import kernel, schema, types
from ttlgen.spec.text import Text
from ttlgen.spec.types import ElementType


class Resized:
    """`program` gives an element of dst from a sample, which it knows as `src`."""

    def __init__(
        self,
        name: Text,
        written: schema.Pad | schema.Scale,
        description: tuple[str, ...],
        *,
        params: Mapping[Text, Text | schema.Parameter],
        text: Text,
        sample: ElementType | None = None,
        output: Text | schema.Tensor | None = None,
        rank: int = 2,
    ) -> None:
        if written.planar and not written.channels:
            raise Error(written.at("planar"), "a planar tensor needs 'channels'")
        self.written = written
        self.element = element = types.scalar(written.type)
        self.border = kernel.border(written.border, written.at("border"))
        self.fill = converted(self.border.value, element)
        if not is_float(element) and self.fill != self.border.value:
            raise Error(self.border.location, f"'src' holds {element.name}, which cannot be {self.border.value}")

        def like_source(kind: Text) -> schema.Tensor:
            return schema.Tensor(kind, written.channels, written.planar)

        pointwise = schema.Compute(
            each=written.each,
            plain=written.plain,
            inputs={Text("src", name.location): like_source(Text((sample or element).name, name.location))},
            outputs={Text("dst", text.location): like_source(written.type) if output is None else output},
            params=dict(params),
            compute=text,
            functions=written.functions if isinstance(written, schema.Scale) else None,
        )
        vars(pointwise).update(vars(written))  # where things are written
        self.program = compile_text(kernel.resolve(name, pointwise))

        # Any step other than 1 gives an input sizes of its own.
        steps = tuple(Fraction(2 if axis < rank else 1) for axis in range(3))
        self.src = replace(self.program.kernel.inputs[0], element=element, step=steps)
        self.dst = self.program.kernel.outputs[0]
        self.outer = replace(
            self.program, kernel=replace(self.program.kernel, inputs=(self.src,)), rank=rank, mentioned_rank=rank
        )
        self.signature = Signature(self.outer)
        source, *others = self.signature.interface.operands
        source = replace(source, note=source.note.rpartition(";")[0])
        self.interface = replace(
            self.signature.interface, description=description, operands=(source, *others), entries=("cpu", "gpu")
        )

    def layout(self, arrays: Mapping[str, Placed]) -> Layout:
        if "dst" not in arrays:
            raise ValueError(f"{self.interface.name} needs 'dst', whose shape gives the size of the result")
        return ComputeBinder(self.outer, self.signature)(arrays)
