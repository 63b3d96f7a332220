"""What a spec may say."""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from ttlgen.spec.section import Section

if TYPE_CHECKING:
    from ttlgen.spec.text import Text
else:
    Text = str  # msgspec allows only its own types in a union

MAX_ENTRIES = 1000  # kernels, iterators, types, or the fields of one

Prose = Annotated[Text, Meta(max_length=10_000)]
Definitions = Annotated[Text | None, Meta(description="C functions of scalars, and constants, for `compute`.")]
Target = Literal["c", "opencl"]
Kind = Literal["c", "cpu", "gpu"]  # of device: C, or an OpenCL device
Count = Annotated[int, Meta(ge=1, le=1 << 40)]
Channels = Annotated[int, Meta(ge=1, le=64)]
Strip = Annotated[int, Meta(ge=32, le=1 << 20)]
Word = Annotated[int, Meta(ge=1, le=4)]
Few = Annotated[int, Meta(ge=1, le=64)]
Depth = Annotated[int, Meta(ge=4, le=4096)]
Group = Annotated[int, Meta(ge=32, le=1024)]
Sizes = Annotated[tuple[Count, ...], Meta(min_length=1, max_length=3)]


class Ring(Section, frozen=True):
    """Ring buffering: the program has one buffer, and all the others may be in flight."""

    ring: Annotated[int, Meta(ge=2, le=64, description="The number of buffers.")]

    def __str__(self) -> str:
        return "ring"


FixedScheme = Literal["double", "simplex", "duplex"]
Scheme = FixedScheme | Ring


class Engine(Section, frozen=True):
    """Your own DMA engine, for C."""

    header: Annotated[Text, Meta(description="The header that declares the functions.")]
    start: Annotated[Text, Meta(description="The function that starts to copy some rows.")]
    wait: Annotated[Text, Meta(description="The function that waits for an event.")]
    context: Annotated[bool, Meta(description="Each function first takes a pointer that the caller gives.")] = False
    may_fail: Annotated[bool, Meta(description="`start` may return 0, and `wait` an error that is not 0.")] = False
    clean: Annotated[Text | None, Meta(description="The function that writes bytes back from the cache.")] = None
    invalidate: Annotated[Text | None, Meta(description="The function that drops bytes from the cache.")] = None

    @property
    def has_state(self) -> bool:
        """Whether an event must hold more than the engine's own number."""
        return bool(self.context or self.may_fail or self.clean or self.invalidate)


class StructType(Section, frozen=True):
    """An element type of your own. Give either its fields or the header that defines it."""

    name: Annotated[Text, Meta(description="The typedef's name.")]
    fields: Annotated[dict[Text, Text], Meta(max_length=MAX_ENTRIES, description="Names and types, in order.")] = {}
    header: Annotated[Text | None, Meta(description="The header to include for the typedef.")] = None


class Iterator(Section, frozen=True):
    """The physical tile iterator, as NAME/NAME.h and NAME/NAME.c."""

    tile_header: Annotated[Text | None, Meta(description="A header that already defines Tile.")] = None


class ConstantBorder(Section, frozen=True):
    """Everything outside an input has one value."""

    constant: Annotated[int | Text, Meta(description="That value. In `compute`, it may be a param.")]


Border = Literal["zero", "clamp", "mirror", "wrap"] | ConstantBorder


class Tensor(Section, frozen=True):
    """An input or output that is more than a plain array of one type."""

    type: Annotated[Text, Meta(description="The element type.")]
    channels: Annotated[
        Channels | Literal["any"] | None, Meta(description="Values for each position; `any` is given at run time.")
    ] = None
    planar: Annotated[bool, Meta(description="One plane for each channel, instead of interleaved.")] = False
    axes: Annotated[
        tuple[Literal["x", "y", "z", "channel"], ...] | None,
        Meta(description="It has only these axes, and repeats along others."),
    ] = None
    step: Annotated[
        tuple[int | Text, ...], Meta(max_length=3, description="An input is read at floor(x * step): N or 1/N an axis.")
    ] = ()
    size: Annotated[
        Annotated[int, Meta(ge=1, le=1 << 20)] | None, Meta(description="Makes an output a histogram of so many bins.")
    ] = None
    border: Annotated[Border | None, Meta(description="What lies outside this input. By default, the kernel's.")] = None


class Parameter(Section, frozen=True):
    """A value, or an array of values, given at run time."""

    type: Annotated[Text, Meta(description="The element type.")]
    size: Annotated[Count | None, Meta(description="The length of the array.")] = None


class Choices(Section, frozen=True, omit_defaults=True):
    """Choices that change a kernel's speed on one kind of device. One that is left out, or does not apply, is ours."""

    strip: Annotated[Strip | None, Meta(description="On a CPU, the columns that are computed together.")] = None
    band: Annotated[Strip | None, Meta(description="On a CPU, the rows of one strip before the next.")] = None
    word: Annotated[Word | None, Meta(description="On a CPU, the bytes of the narrowest vector lanes.")] = None
    columns: Annotated[
        Few | None, Meta(description="The columns of a register tile, on a GPU or in a depthwise conv.")
    ] = None
    rows: Annotated[Few | None, Meta(description="The rows of a register tile, on a GPU, in gemm or conv.")] = None
    vectors: Annotated[Few | None, Meta(description="On a CPU, the width of a product's register tile.")] = None
    depth: Annotated[Depth | None, Meta(description="The part of k that gemm or conv takes at once.")] = None
    chunks: Annotated[Few | None, Meta(description="On a GPU, the tiles that a work-item holds of a row.")] = None
    group: Annotated[Group | None, Meta(description="On a GPU, the work-items in a group.")] = None
    scheme: Annotated[Literal["double", "simplex", "duplex"] | None, Meta(description="For a buffered kernel.")] = None
    tile: Annotated[Sizes | None, Meta(description="For a buffered kernel, gemm or copy.")] = None


class Schedule(Section, frozen=True, omit_defaults=True):
    """Choices for C, for OpenCL on a CPU, and for OpenCL on a GPU."""

    c: Choices | None = None
    cpu: Choices | None = None
    gpu: Choices | None = None


class Operator(Section, frozen=True, kw_only=True, tag_field="op"):
    """What every kernel may say."""

    description: Annotated[Prose | None, Meta(description="Goes into the generated comments.")] = None
    each: Annotated[
        dict[Text, Annotated[tuple[Text, ...], Meta(min_length=1)]],
        Meta(description="One kernel for each combination of values. Put {NAME} in the kernel's name."),
    ] = {}
    plain: Annotated[bool, Meta(description="Write its C in ISO C11. By default, as the spec says.")] = False


class Function(Operator, frozen=True, kw_only=True):
    """A kernel that has a C function and an OpenCL launcher."""

    schedule: Schedule | None = None
    local_memory: Annotated[Count | None, Meta(description="The most bytes of local memory to use.")] = None
    engine: Annotated[Engine | None, Meta(description="Moves the tiles in C. By default, the spec's.")] = None

    def choices(self, kind: Kind) -> Choices:
        return getattr(self.schedule, kind, None) or Choices()


class Compute(Function, frozen=True, kw_only=True, tag="compute"):
    """A kernel described by the C for one output element."""

    inputs: Annotated[dict[Text, Text | Tensor], Meta(description="Tensors that it reads, by name.")] = {}
    outputs: Annotated[dict[Text, Text | Tensor], Meta(description="Tensors that it writes, by name.")]
    params: Annotated[dict[Text, Text | Parameter], Meta(description="Values given at run time, by name.")] = {}
    border: Annotated[Border, Meta(description="What lies outside the inputs.")] = "zero"
    compute: Annotated[Text, Meta(description="C statements that assign one element of each output.")]
    functions: Definitions = None
    scheme: Annotated[Literal["direct", FixedScheme] | Ring, Meta(description="How data gets to `compute`.")] = "direct"
    tile: Annotated[Sizes | None, Meta(description="Output tile of a buffered scheme: [width, height].")] = None
    shape: Annotated[Sizes | None, Meta(description="Fixes the output's [width, height, depth].")] = None


class ProductShape(Section, frozen=True):
    """Sizes that are fixed when the code is generated."""

    m: Annotated[Count | None, Meta(description="The rows of a and c.")] = None
    n: Annotated[Count | None, Meta(description="The columns of b and c.")] = None
    k: Annotated[Count | None, Meta(description="The columns of a, and the rows of b.")] = None


class RegisterTile(Section, frozen=True):
    """The sums that stay in registers. Sizes apply to CPUs, and those left out suit the CPU."""

    rows: Annotated[Annotated[int, Meta(ge=1, le=16)] | None, Meta(description="Its height.")] = None
    vectors: Annotated[Annotated[int, Meta(ge=1, le=8)] | None, Meta(description="Its width, in vectors.")] = None
    walk: Annotated[Literal["rows", "columns"], Meta(description="Multiply row by row, or column by column.")] = "rows"
    backward: Annotated[tuple[Literal["rows", "columns"], ...], Meta(description="Take these last to first.")] = ()


class Multiplying(Function, frozen=True, kw_only=True):
    """What gemm and conv may both say."""

    type: Annotated[
        Text | Annotated[tuple[Text, ...], Meta(min_length=2, max_length=2)],
        Meta(description="Of the factors: float, double, half, bfloat16, char or uchar. Bytes may have one for each."),
    ]
    output: Annotated[Text | None, Meta(description="The result's type. By default the same, or int or uint.")] = None
    zero_points: Annotated[bool, Meta(description="Subtract a value, given at run time, from each factor.")] = False
    compute: Annotated[Text | None, Meta(description="C statements that assign the result from `product`.")] = None
    functions: Definitions = None
    inputs: Annotated[dict[Text, Text | Tensor], Meta(description="Tensors that `compute` reads, by name.")] = {}
    params: Annotated[dict[Text, Text | Parameter], Meta(description="Values for `compute`, by name.")] = {}


class Gemm(Multiplying, frozen=True, kw_only=True, tag="gemm"):
    """c = alpha * a * b + beta * c, for matrices."""

    shape: ProductShape | None = None
    tile: RegisterTile | None = None


class LayerShape(Section, frozen=True):
    """Sizes that are fixed when the code is generated."""

    width: Annotated[Count | None, Meta(description="Of src.")] = None
    height: Annotated[Count | None, Meta(description="Of src.")] = None
    channels: Annotated[Count | None, Meta(description="Of src.")] = None
    filters: Annotated[Count | None, Meta(description="The channels of dst.")] = None


Pair = Annotated[tuple[Annotated[int, Meta(ge=1, le=4096)], ...], Meta(min_length=2, max_length=2)]
Margins = Annotated[tuple[Annotated[int, Meta(ge=0, le=1 << 16)], ...], Meta(min_length=4, max_length=4)]


class Conv(Multiplying, frozen=True, kw_only=True, tag="conv"):
    """A 2D convolution, as in neural networks: NHWC, with no flip."""

    window: Annotated[Pair, Meta(description="The taps of a filter: [width, height].")]
    stride: Annotated[Pair, Meta(description="From one window to the next: [x, y].")] = (1, 1)
    dilation: Annotated[Pair, Meta(description="From one tap to the next: [x, y].")] = (1, 1)
    groups: Annotated[
        Annotated[int, Meta(ge=1, le=1 << 16)] | Literal["depthwise"],
        Meta(description="Each filter sees the channels of just one. `depthwise` has one for each channel."),
    ] = 1
    padding: Annotated[
        Literal["valid", "same"] | Margins, Meta(description="As in LiteRT, or [left, top, right, bottom].")
    ] = "valid"
    shape: LayerShape | None = None


class Copy(Function, frozen=True, kw_only=True, tag="copy"):
    """Copies any strided view of up to six dimensions to any other."""

    type: Annotated[Text, Meta(description="The element type.")]


class Views(Operator, frozen=True, tag="views"):
    """Slices, permutations and other views for C programs to copy, as kernels/NAME.h."""


class Resizing(Function, frozen=True, kw_only=True):
    """What pad and scale may both say."""

    type: Annotated[Text, Meta(description="The element type of src.")]
    channels: Annotated[Channels | None, Meta(description="Values for each position.")] = None
    planar: Annotated[bool, Meta(description="One plane for each channel, instead of interleaved.")] = False


class Pad(Resizing, frozen=True, kw_only=True, tag="pad"):
    """Places src in dst, and fills the rest with a border."""

    border: Annotated[Border, Meta(description="What lies outside src.")] = "zero"
    rank: Annotated[int, Meta(ge=2, le=3, description="2 pads x and y; 3 pads z too.")] = 2


class Scale(Resizing, frozen=True, kw_only=True, tag="scale"):
    """Resizes x and y of src to those of dst."""

    interpolation: Annotated[
        Literal["nearest", "bilinear", "bicubic", "lanczos", "area"], Meta(description="How dst is sampled from src.")
    ] = "bilinear"
    antialias: Annotated[bool, Meta(description="Stretch the filter by the ratio when shrinking.")] = False
    sampling: Annotated[
        Literal["centre", "top_left", "corners"], Meta(description="How dst's positions line up with src's.")
    ] = "centre"
    border: Annotated[Border, Meta(description="What bilinear, bicubic and lanczos find outside src.")] = "clamp"
    output: Annotated[Text | Tensor | None, Meta(description="What dst is, if it is not like src.")] = None
    params: Annotated[dict[Text, Text | Parameter], Meta(description="Values for `compute`, by name.")] = {}
    compute: Annotated[Text | None, Meta(description="C statements that assign dst from the sample `src`.")] = None
    functions: Definitions = None


class AclCopy(Operator, frozen=True, tag="acl_copy"):
    """The two copy kernels of the Arm Compute Library, as acl/NAME.cl."""


Kernel = Compute | Gemm | Conv | Copy | Views | Pad | Scale | AclCopy


class Document(Section, frozen=True):
    """A ttlgen spec."""

    types: Annotated[tuple[Text | StructType, ...], Meta(description="Element types of the TTL headers.")] = ()
    schemes: Annotated[tuple[Scheme, ...], Meta(description="Buffering schemes of the TTL headers.")] = ()
    engine: Engine | None = None
    targets: Annotated[tuple[Target, ...], Meta(min_length=1, description="Languages of the kernels.")] = (
        "c",
        "opencl",
    )
    plain: Annotated[bool, Meta(description="Write the kernels' C in ISO C11, with scalar loops.")] = False
    iterators: Annotated[dict[Text, Iterator], Meta(description="Tile iterators, by name.")] = {}
    functions: Definitions = None
    kernels: Annotated[dict[Text, Kernel], Meta(description="Kernels, by name.")] = {}
    include: Annotated[tuple[Text, ...], Meta(description="Specs to merge into this: paths, or shipped names.")] = ()
    prefix: Annotated[Text | None, Meta(description="Goes before the name of each kernel and iterator.")] = None
    banner: Annotated[Prose | None, Meta(description="The licence text at the top of each generated file.")] = None
    templates: Annotated[Text | None, Meta(description="A folder of templates that override the shipped ones.")] = None
    tuning: Annotated[Text | None, Meta(description="The file that `ttlgen tune` writes for this spec.")] = None
