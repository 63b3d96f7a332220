"""The overloads of the buffering schemes: start, step and finish, each a typed wrapper on the untyped core."""

from collections.abc import Iterator
from dataclasses import dataclass

from ttlgen.library.ttl.elements import Element
from ttlgen.library.ttl.overload import Overload, declare
from ttlgen.library.ttl.tensors import CONST_EXT, EXT, INT, Kind


@dataclass(frozen=True)
class Parameter:
    name: str
    doc: str

    def declaration(self, of: Element) -> str:
        return f"TTL_tile_t {self.name}"

    @property
    def untyped(self) -> str | None:
        """The argument for the core, if it takes one."""
        return self.name


class Ignored(Parameter):
    untyped = None


class Buffer(Parameter):
    def declaration(self, of: Element) -> str:
        return declare(INT.pointer(of), self.name)


class Event(Parameter):
    def declaration(self, of: Element) -> str:
        return f"TTL_event_t *{self.name}"


class EventPair(Parameter):
    def declaration(self, of: Element) -> str:
        return f"TTL_event_t (*{self.name})[2]"


class EventRing(Parameter):
    def declaration(self, of: Element) -> str:
        return f"TTL_event_t (*{self.name})[TTL_RING_DEPTH]"


class Size(Parameter):
    def declaration(self, of: Element) -> str:
        return f"size_t {self.name}"


class Border(Parameter):
    def declaration(self, of: Element) -> str:
        return f"TTL_border_t {self.name}"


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
        state, core = self.state(of), f"__TTL_{self.name}_t"
        both = len(self.stepping.parameters) == 2
        tiles = f"TTL_io_{of.name}_tensor_t" if both else INT.tensor(of, "sub_")
        untyped_tiles = "TTL_io_void_tensor_t" if both else "TTL_int_sub_tensor_t"
        yield self._wrapper("start", self.starting, of, (state, core, "The scheme."))
        yield self._wrapper("step", self.stepping, of, (tiles, untyped_tiles, self.yields))
        yield self._wrapper("finish", self.finishing, of, None)

    def _wrapper(self, verb: str, call: Call, of: Element, result: tuple[str, str, str] | None) -> Overload:
        """`result` is the returned type, its untyped twin and its description."""
        declarations = [parameter.declaration(of) for parameter in call.parameters]
        arguments = [parameter.untyped for parameter in call.parameters if parameter.untyped]
        doc = [f"@param {parameter.name} {parameter.doc}" for parameter in call.parameters]
        body = [f"(void){parameter.name};" for parameter in call.parameters if not parameter.untyped]
        if verb == "start":
            name, variant, key, group = self.start, of.name, self._tensor.kind.tensor(of), ""
        else:
            name, variant, key, group = f"TTL_{verb}_buffering", f"{self.name}_{of.name}", self.state(of), self.scheme
            declarations.insert(0, f"{key} *scheme")
            arguments.insert(0, f"(__TTL_{self.name}_t *)scheme")
            doc.insert(0, f"@param scheme From {self.start}.")
        core = f"__TTL_{verb}_{self.name}({', '.join(arguments)});"
        returns = "void"
        if result:
            returns, twin, description = result
            body += [f"{twin} untyped = {core}", f"return *({returns} *)&untyped;"]
            doc.append(f"@return {description}")
        else:
            body.append(core)
        doc.insert(0, f"@brief {call.brief}")
        return Overload(returns, name, variant, ", ".join(declarations), tuple(body), (key,), (), group, tuple(doc))


def _buffers(count: int, fits: str) -> tuple[Buffer, ...]:
    return tuple(Buffer(f"buffer{number + 1}", f"Room for the largest {fits}.") for number in range(count))


_IN, _OUT = Tensor("in", "The tensor to import."), Tensor("out", "The tensor to export to.")
_EVENT = Event("event", "Must outlive the scheme.")
_FIRST = Parameter("first", "The first input tile.")
_NEXT = Parameter("next", "The input tile of the next round; empty in the last.")
_OUTPUT = Parameter("output", "The output tile of this round.")
_BORDER = Border("border", "What lies outside the input. Only the form that ends in _with_border takes it.")
_RING = Buffer("buffers", "TTL_RING_DEPTH buffers, one after another."), Size("bytes", "The size of each buffer.")
_RING_EVENTS = EventRing("events", "Need no first value, and must outlive the scheme.")
_BOTH = "This round's input, and room for its output."
_FLUSH = Call("Exports the last tile, and waits.")

PIPELINES = (
    Pipeline(
        "import_double",
        "double",
        Call(
            "Begins to import the first tile.",
            (*_buffers(2, "tile"), Tensor(_IN.name, _IN.doc, CONST_EXT), _EVENT, _FIRST, _BORDER),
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
                Event("event_in", _EVENT.doc),
                Event("event_out", _EVENT.doc),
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
                EventPair("events", _EVENT.doc),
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
            (*_RING, Tensor(_IN.name, _IN.doc, CONST_EXT), _RING_EVENTS, _BORDER),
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
