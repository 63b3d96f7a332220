"""The overloads of the buffering schemes: start, step and finish, each a typed wrapper on the untyped core."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ttlgen.library.ttl.elements import Element
from ttlgen.library.ttl.overload import Overload, declare
from ttlgen.library.ttl.tensors import CONST_EXT, EXT, INT, Kind


@dataclass(frozen=True)
class Parameter:
    name: str
    doc: str
    form: str = "TTL_tile_t {}"

    def declaration(self, of: Element) -> str:
        return self.form.format(self.name)

    @property
    def untyped(self) -> str | None:
        """The argument for the core, if it takes one."""
        return self.name


class Ignored(Parameter):
    untyped = None


class Buffer(Parameter):
    def declaration(self, of: Element) -> str:
        return declare(f"__local __TTL_{of.name}_buffer_t *" if of.stands_in else INT.pointer(of), self.name)


@dataclass(frozen=True)
class Tensor(Parameter):
    kind: Kind = EXT

    def declaration(self, of: Element) -> str:
        return f"{self.kind.tensor(of)} {self.name}"

    @property
    def untyped(self) -> str:
        return f"*(TTL_{self.kind}_tensor_t *)&{self.name}"


@dataclass(frozen=True)
class Call:
    brief: str
    parameters: tuple[Parameter, ...] = ()

    def declarations(self, of: Element) -> list[str]:
        return [parameter.declaration(of) for parameter in self.parameters]

    def body(self, core: str, scheme: str) -> tuple[str, ...]:
        """Passes the parameters on to a function of the untyped core."""
        unused = [f"(void){parameter.name};" for parameter in self.parameters if not parameter.untyped]
        arguments = [parameter.untyped for parameter in self.parameters if parameter.untyped]
        return *unused, f"{core}({', '.join([scheme, *arguments])});"

    def doc(self, *leading: str, returns: str) -> tuple[str, ...]:
        own = (f"@param {parameter.name} {parameter.doc}" for parameter in self.parameters)
        return f"@brief {self.brief}", *leading, *own, *([f"@return {returns}"] if returns else [])


@dataclass(frozen=True)
class Pipeline:
    name: str
    scheme: str
    starting: Call
    stepping: Call
    finishing: Call
    yields: str

    @property
    def start(self) -> str:
        return f"TTL_start_{self.name}_buffering"

    @property
    def imports(self) -> bool:
        return _BORDER in self.starting.parameters

    @property
    def key(self) -> str:
        """The argument of start that decides the element type."""
        return self._tensor.name

    @property
    def up_to_key(self) -> str:
        parameters = self.starting.parameters
        return ", ".join(parameter.name for parameter in parameters[: parameters.index(self._tensor) + 1])

    @property
    def _tensor(self) -> Tensor:
        return next(parameter for parameter in self.starting.parameters if isinstance(parameter, Tensor))

    def state(self, of: Element) -> str:
        return f"TTL_{self.name}_const_{of.name}_tensor_buffering_t"

    def overloads(self, of: Element) -> Iterator[Overload]:
        state, core = self.state(of), f"(__TTL_{self.name}_t *)"
        start = self.starting.body(f"__TTL_start_{self.name}", f"{core}&scheme")
        body: tuple[str, ...] = f"{state} scheme;", *start, "return scheme;"
        keys, doc = (self._tensor.kind.tensor(of),), self.starting.doc(returns="The scheme.")
        name = f"__{self.start}"  # or the macro that takes a border would expand the one that adds it
        yield Overload(state, name, of.name, ", ".join(self.starting.declarations(of)), body, keys, doc=doc)
        if self._tensor is _IN:
            parameters = ", ".join(
                f"{CONST_EXT.tensor(of)} in" if each is _IN else each.declaration(of)
                for each in self.starting.parameters
            )
            keys, doc = (CONST_EXT.tensor(of),), ("@brief The same, for a read-only input.",)
            yield Overload(state, name, f"const_{of.name}", parameters, body, keys, doc=doc)

        is_paired = len(self.stepping.parameters) == 2
        tiles = f"TTL_io_{of.name}_tensor_t" if is_paired else INT.tensor(of, "sub_")
        untyped = "TTL_io_void_tensor_t" if is_paired else "TTL_int_sub_tensor_t"
        (step,) = self.stepping.body(f"__TTL_step_{self.name}", f"{core}scheme")
        body = f"{untyped} untyped = {step}", f"return *({tiles} *)&untyped;"
        yield self._on_scheme("TTL_step_buffering", self.stepping, of, tiles, body)
        body = self.finishing.body(f"__TTL_finish_{self.name}", f"{core}scheme")
        yield self._on_scheme("TTL_finish_buffering", self.finishing, of, "void", body)

    def _on_scheme(self, name: str, call: Call, of: Element, returns: str, body: tuple[str, ...]) -> Overload:
        parameters = ", ".join([f"{self.state(of)} *scheme", *call.declarations(of)])
        doc = call.doc(f"@param scheme From {self.start}.", returns="" if returns == "void" else self.yields)
        variant = f"{self.name}_{of.name}"
        return Overload(returns, name, variant, parameters, body, (self.state(of),), group=self.scheme, doc=doc)


def _buffers(count: int, fits: str) -> tuple[Buffer, ...]:
    return tuple(Buffer(f"buffer{number + 1}", f"Room for the largest {fits}.") for number in range(count))


_IN, _OUT = Tensor("in", "The tensor to import."), Tensor("out", "The tensor to export to.")
_CONST_IN = replace(_IN, kind=CONST_EXT)
_EVENT = Parameter("event", "Must outlive the scheme.", "TTL_event_t *{}")
_FIRST = Parameter("first", "The first input tile.")
_NEXT = Parameter("next", "The input tile of the next round; empty in the last.")
_OUTPUT = Parameter("output", "The output tile of this round.")
_BORDER = Parameter(
    "border", "What lies outside the input. Only the form that ends in _with_border takes it.", "TTL_border_t {}"
)
_RING = (
    Buffer("buffers", "TTL_RING_DEPTH buffers, one after another."),
    Parameter("bytes", "The size of each buffer.", "size_t {}"),
)
_RING_EVENTS = Parameter(
    "events", "Need no first value, and must outlive the scheme.", "TTL_event_t (*{})[TTL_RING_DEPTH]"
)
_BOTH = "This round's input, and room for its output."
_FLUSH = Call("Exports the last tile, and waits.")

PIPELINES = (
    Pipeline(
        "import_double",
        "double",
        Call(
            "Begins to import the first tile.",
            (*_buffers(2, "tile"), _CONST_IN, _EVENT, _FIRST, _BORDER),
        ),
        Call("Waits for this round's tile, and begins to import the next.", (_NEXT,)),
        Call("Waits for any import in flight."),
        "This round's tile.",
    ),
    Pipeline(
        "export_double",
        "double",
        Call("Prepares to export; nothing moves yet.", (*_buffers(2, "tile"), _OUT, _EVENT)),
        Call("Waits for a free buffer, and begins to export the previous round's tile.", (_OUTPUT,)),
        _FLUSH,
        "Room for this round's tile.",
    ),
    Pipeline(
        "simplex",
        "simplex",
        Call(
            "Begins to import the first tile.",
            (
                *_buffers(3, "input or output tile"),
                _IN,
                _OUT,
                replace(_EVENT, name="event_in"),
                replace(_EVENT, name="event_out"),
                _FIRST,
                _BORDER,
            ),
        ),
        Call("Exports the previous output, then begins to import into its buffer.", (_NEXT, _OUTPUT)),
        _FLUSH,
        _BOTH,
    ),
    Pipeline(
        "duplex",
        "duplex",
        Call(
            "Prepares to import and export; nothing moves yet.",
            (
                _IN,
                Buffer("buffer_in", "Room for the largest input tile."),
                _OUT,
                Buffer("buffer_out", "Room for the largest output tile."),
                Parameter("events", _EVENT.doc, "TTL_event_t (*{})[2]"),
                Ignored("first", "Not used: the first step imports its own tile."),
                _BORDER,
            ),
        ),
        Call(
            "Imports this round's input while it exports the previous output, and waits for both.",
            (Parameter("input", "The input tile of this round."), _OUTPUT),
        ),
        _FLUSH,
        _BOTH,
    ),
    Pipeline(
        "import_ring",
        "ring",
        Call(
            "Prepares to import; nothing moves yet.",
            (*_RING, _CONST_IN, _RING_EVENTS, _BORDER),
        ),
        Call(
            "Begins to import a later round's tile, and waits for this round's.",
            (Parameter("later", "The input tile TTL_RING_DEPTH - 1 rounds ahead; empty past the last."),),
        ),
        Call("Waits for the imports in flight."),
        "This round's tile; empty in the first TTL_RING_DEPTH - 1 steps.",
    ),
    Pipeline(
        "export_ring",
        "ring",
        Call("Prepares to export; nothing moves yet.", (*_RING, _OUT, _RING_EVENTS)),
        Call("Waits for a free buffer, and begins to export the previous round's tile.", (_OUTPUT,)),
        _FLUSH,
        "Room for this round's tile.",
    ),
)
