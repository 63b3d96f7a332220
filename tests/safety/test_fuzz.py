"""A damaged spec is generated, or refused with a place. FUZZ=5000 makes the search longer."""

import copy
import functools
import os
import random
import re

import pytest
import yaml

from toolchain import ROOT
from ttlgen.emit.plan import plan
from ttlgen.emit.render import Renderer
from ttlgen.errors import Error
from ttlgen.spec.model import load

ROUNDS = int(os.environ.get("FUZZ", "150"))
SEEDS = """
- {types: [uchar, float4, {name: pair, fields: {a: int, b: half}}], schemes: [double, {ring: 3}], prefix: my_}
- {iterators: {walk: {tile_header: tile.h}}, banner: Ours, targets: [c], include: [acl]}
- kernels: {v: {op: views}, k: {op: pad, type: short, channels: 2, planar: true, rank: 3, border: {constant: 1}}}
- kernels: {k: {op: gemm, type: half, output: float, shape: {m: 3, n: 5, k: 7}, tile: {rows: 2, vectors: 1}}}
- kernels:
    k:
      inputs: {a: {type: uchar, channels: 2, step: [2, 1/2]}, b: {type: float, axes: [y]}}
      outputs: {c: {type: half, channels: 2, planar: true}}
      params: {t: {type: int, size: 4}}
      border: {constant: 3}
      scheme: {ring: 3}
      tile: [8, 4]
      shape: [30, 20]
      local_memory: 9000
      engine: {header: dma.h, start: go, wait: stop}
      schedule: {c: {strip: 64, tile: [4, 4]}, gpu: {columns: 4, rows: 2, group: 64, scheme: duplex}}
      compute: int s = a(1,0) + t[a]; c = s(0,1) * b;
"""
ODD_VALUES = [0, 1, -1, 3, 64, 65, 1 << 31, 1 << 40, "1e-3", "1/0", "nan", "1e999", "é", "a\0", "x", "z", None, [], {}]
ODD_TOKENS = """0 -1 1e999 0x1p3 1ul 1.0L 'a' '' 99999999999999999999 2147483648 x z channel depth ( ) [ ] , ; ? : { }
    [0] (0,0,1) (1) () row_sum( saturate( (bool) (half) (ulong) void unsigned long bool ++ -= ! ~ % << && if else for"""
BYTES = [*(bytes([byte]) for byte in b"\0\t\n\r !\"#%&'*,-:<>?@[\\]`{|}\x85\xff"), b"&a ", b"*a ", b"<<: ", b"---\n"]


@functools.cache
def seeds():
    shipped = [yaml.safe_load(path.read_text()) for path in sorted((ROOT / "specs/kernels").glob("*.yaml"))]
    kernels = [{"kernels": {name: kernel}} for spec in shipped for name, kernel in spec.get("kernels", {}).items()]
    return yaml.safe_load(SEEDS) * 8 + kernels


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


def with_other_values(chance, spec):
    for _ in range(chance.randint(1, 2)):
        parent, key = chance.choice(list(places(spec)))
        donor, given = chance.choice(list(places(chance.choice(seeds()))))
        if isinstance(parent, dict) and isinstance(given, str) and chance.random() < 0.5:
            parent[given] = copy.deepcopy(donor[given])
        else:
            parent[key] = copy.deepcopy(chance.choice([donor[given], chance.choice(ODD_VALUES)]))
    return yaml.safe_dump(spec).encode()


def with_other_tokens(chance, spec):
    for kernel in (parent for parent, key in places(spec) if key == "compute"):
        tokens = re.findall(r"//.*\n|[\w.]+|[-+*<>=!&|]+|\S", kernel["compute"])
        at = chance.randrange(len(tokens))
        tokens[at : at + chance.randint(0, 1)] = [chance.choice(chance.choice([tokens, ODD_TOKENS.split()]))]
        kernel["compute"] = " ".join(tokens)
    return yaml.safe_dump(spec).encode()


def with_other_bytes(chance, spec):
    text = bytearray(yaml.safe_dump(spec, default_flow_style=chance.choice([None, True, False])).encode())
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(text))
        text[at : at + chance.randint(0, 2)] = chance.choice(BYTES)
    return bytes(text)


@pytest.mark.parametrize("damaged", [with_other_values, with_other_tokens, with_other_bytes])
@pytest.mark.slow
def test_a_damaged_spec_gives_code_or_a_message(tmp_path, damaged):
    path, renderer, faults = tmp_path / "spec.yaml", Renderer(), {}
    usable = [seed for seed in seeds() if damaged is not with_other_tokens or "'compute'" in str(seed)]
    for chance in map(random.Random, range(ROUNDS)):
        path.write_bytes(text := damaged(chance, copy.deepcopy(chance.choice(usable))))
        try:
            renderer.render(plan([load(path)]))
        except Exception as error:
            if not (isinstance(error, Error) and re.match(r".*\.yaml:\d+:\d+: error: ", str(error))):
                faults[repr(error)] = text
    assert not faults, "\n".join(f"{fault}\n{text!r}" for fault, text in faults.items())
