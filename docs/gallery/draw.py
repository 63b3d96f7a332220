"""Writes gallery.md and its pictures, by running the shipped specs on cat.png.

python docs/gallery/draw.py [FOLDER]    # which is docs/ by default
"""

import functools
import re
import sys
from pathlib import Path

import numpy as np
import yaml
from PIL import Image, ImageDraw

import ttlgen

HERE = Path(__file__).resolve().parent
SPECS = HERE.parents[1] / "specs"
COLOUR = np.asarray(Image.open(HERE / "cat.png"))
HEIGHT, WIDTH, _ = COLOUR.shape
Y, X = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
INTRODUCTION = """# Gallery

Each shipped vision kernel, beside what it makes of this picture or of its grey version.
To use one, [include](specs.md) its file or copy its text.

![A cat](gallery/cat.png) ![The same in grey](gallery/rgb_to_grey.jpg)

The photograph is Stefan van der Walt's, under CC0, and comes from scikit-image.
`python docs/gallery/draw.py` writes this page and its pictures.
"""


@functools.cache
def shipped():
    return ttlgen.load({"include": list({spec: None for specs, _ in SECTIONS.values() for spec in specs})})


def kernel(name):
    return shipped()[name]


@functools.cache
def grey():
    return kernel("rgb_to_grey")(src=COLOUR)


def stretched(values):
    """So that all but the largest hundredth fit a byte."""
    return np.uint8(np.clip(values / np.percentile(values, 99), 0, 1) * 255)


def gradients(name):
    both = np.stack(kernel(name)(src=grey()), -1)
    red, green = np.moveaxis(np.clip(128 + 127 * (both / np.percentile(abs(both), 99)), 0, 255), -1, 0)
    return np.uint8(np.stack([red, green, np.full_like(red, 128)], -1))


def corners():
    response = kernel("harris")(src=grey(), k=0.04)
    is_corner = (response > np.percentile(response, 99))[..., None]
    return np.where(is_corner, np.uint8([255, 0, 0]), grey()[..., None])


def mosaic():
    return np.take_along_axis(COLOUR, np.int64(X % 2 + Y % 2)[..., None], -1)[..., 0]


def developed():
    raw = np.uint16(64 + 959 * (mosaic() / 255) ** 2.2)
    curve = np.uint8(255 * np.linspace(0, 1, 256) ** (1 / 2.2))
    matrix = [300, -40, -4, -20, 300, -24, -4, -60, 400]
    return kernel("bayer_to_rgb")(src=raw, black=64, matrix=matrix, curve=curve)


def decoded():
    full = np.asarray(Image.fromarray(COLOUR).convert("YCbCr")) / 255
    luma, chroma = np.uint8(16 + 219 * full[..., 0]), np.uint8(16 + 224 * full[::2, ::2, 1:])
    return kernel("nv12_to_rgb")(luma=luma, chroma=chroma)


def depths():
    disparity = np.where(np.hypot(X - WIDTH / 2, Y - HEIGHT / 2) < 70, 14, 2 + Y // 40).astype(np.float32)
    left = kernel("remap")(src=grey(), u=X - disparity, v=Y)
    return kernel("stereo")(left=left, right=grey(), disparities=16) * 17


def rippled(name, picture):
    return kernel(name)(src=picture, u=X + 6 * np.sin(Y / 9), v=Y + 6 * np.sin(X / 13))


def warped(name, **params):
    return kernel(name)(src=grey(), dst=np.empty_like(grey()), **params)


def bars():
    counts = kernel("histogram")(src=grey())
    return np.uint8(np.linspace(counts.max(), 0, 160)[:, None] >= counts) * 190 + 60


def equalised():
    table = kernel("equalisation")(counts=kernel("histogram")(src=grey()))
    return kernel("lookup")(src=grey(), table=table)


def figures():
    mean, deviation = kernel("mean_and_deviation")(src=grey())
    card = Image.new("L", (WIDTH // 2, 50), 250)
    ImageDraw.Draw(card).text((12, 10), f"mean {mean:.2f}\ndeviation {deviation:.2f}")
    return np.asarray(card)


def resized(name, picture, width, height):
    return kernel(name)(src=picture, dst=np.empty((height, width, 3), np.uint8))


def enlarged(name):
    return resized(name, COLOUR[70:110, 110:170], WIDTH, HEIGHT)


# Under each heading: the shipped specs, and then each picture's kernels, its caption and its maker.
SECTIONS = {
    "Filters": (
        ["kernels/filters", "kernels/pipelines"],
        [
            ("gaussian3 gaussian3_rgb", "", lambda: kernel("gaussian3_rgb")(src=COLOUR)),
            ("gaussian5", "", lambda: kernel("gaussian5")(src=grey())),
            ("box3", "", lambda: kernel("box3")(src=grey())),
            ("box", "A radius of 6.", lambda: kernel("box")(src=grey(), radius=6)),
            ("unsharp", "An amount of 3.", lambda: kernel("unsharp")(src=grey(), amount=3)),
            ("bilateral", "", lambda: kernel("bilateral")(src=grey(), sigma_colour=30, sigma_space=3)),
        ],
    ),
    "Edges, corners and depth": (
        ["edges", "kernels/gradients", "kernels/pipelines"],
        [
            ("edges", "", lambda: kernel("edges")(src=grey(), gain=1)),
            *(
                (name, "Red is gx, and green is gy.", functools.partial(gradients, name))
                for name in ("sobel3", "sobel5", "sobel7", "scharr")
            ),
            ("magnitude", "", lambda: stretched(kernel("magnitude")(src=grey()))),
            ("harris", "The strongest hundredth is red.", corners),
            ("canny", "Weak edges are grey.", lambda: kernel("canny")(src=grey(), low=60, high=160) * 127),
            ("stereo", "A made-up pair, with a disc in front of a slope.", depths),
        ],
    ),
    "Cameras and colour": (
        ["kernels/maps", "kernels/resampling", "kernels/pipelines"],
        [
            ("rgb_to_grey", "", grey),
            ("demosaic", "From one colour of each pixel.", lambda: kernel("demosaic")(src=mosaic())),
            ("bayer_to_rgb", "With a cooler white balance.", developed),
            ("nv12_to_rgb", "", decoded),
        ],
    ),
    "Warps": (
        ["kernels/warps"],
        [
            ("remap remap_rgb", "A map of sine waves.", lambda: rippled("remap_rgb", COLOUR)),
            ("warp_affine", "", lambda: warped("warp_affine", m=[1.1, 0.4, -66, -0.4, 1.1, 60])),
            ("warp_perspective", "", lambda: warped("warp_perspective", m=[2.2, 0.9, -216, 0, 2.2, 0, 0, 0.005, 1])),
            (
                "undistort",
                "",
                lambda: warped("undistort", fx=200, fy=200, cx=180, cy=120, k1=0.4, k2=0, p1=0, p2=0, k3=0),
            ),
        ],
    ),
    "Statistics": (
        ["kernels/statistics"],
        [
            ("histogram", "", bars),
            ("equalisation", "", equalised),
            ("integral", "", lambda: stretched(kernel("integral")(src=grey()))),
            ("mean_and_deviation", "", figures),
        ],
    ),
    "Resizing": (
        ["kernels/resampling", "kernels/scale", "kernels/scale_filters"],
        [
            ("pyramid_down", "", lambda: kernel("pyramid_down")(src=grey())),
            ("max_pool_{T}", "", lambda: kernel("max_pool_uchar")(src=grey())),
            ("scale_{I}_rgb", "`nearest`, enlarging an eye.", lambda: enlarged("scale_nearest_rgb")),
            ("scale_bicubic_rgb", "The same eye.", lambda: enlarged("scale_bicubic_rgb")),
            ("antialias_{I}_rgb", "`lanczos`.", lambda: resized("antialias_lanczos_rgb", COLOUR, 135, 90)),
        ],
    ),
}


def written(name, specs):
    """The file that defines a kernel, and its lines there."""
    for spec in specs:
        text = (SPECS / f"{spec}.yaml").read_text(encoding="utf-8")
        (_, kernels), *_ = yaml.compose(text).value
        for key, value in (entry for entry in kernels.value if entry[0].value == name):
            return spec, "  " + text[key.start_mark.index : value.end_mark.index].rstrip()
    raise LookupError(name)


def file_of(names):
    return re.sub(r"_\{\w+\}", "", names.split()[0]) + ".jpg"


def page():
    parts = [INTRODUCTION]
    for heading, (specs, pictures) in SECTIONS.items():
        parts.append(f"## {heading}\n\n<table>")
        for names, caption, _ in pictures:
            files, texts = zip(*(written(name, specs) for name in names.split()), strict=True)
            spec = "\n".join([f"kernels:  # in specs/{files[0]}.yaml", *texts])
            shown = f"![The result of {names.split()[-1]}](gallery/{file_of(names)})\n\n{caption}".strip()
            parts.append(f'<tr><td width="360">\n\n{shown}\n\n</td><td>\n\n```yaml\n{spec}\n```\n\n</td></tr>')
        parts.append("</table>\n")
    return "\n".join(parts)


def main(folder):
    (folder / "gallery").mkdir(exist_ok=True)
    (folder / "gallery.md").write_text(page(), encoding="utf-8")
    for _, pictures in SECTIONS.values():
        for names, _, make in pictures:
            Image.fromarray(make()).save(folder / "gallery" / file_of(names), quality=82)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else HERE.parent)
