import numpy as np

import ttlgen

SPEC = """
kernels:
  compare:
    inputs: {a: char}
    outputs: {never: uchar, top: uchar, negative: uchar}
    compute: never = 2147483648u == a; top = 4294967295u == a; negative = a > 2147483648u;
"""


def test_a_signed_value_compared_as_unsigned_is_right_and_draws_no_warning(tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-Wall -Wextra -Werror")
    (tmp_path / "spec.yaml").write_text(SPEC)
    results = ttlgen.load(tmp_path / "spec.yaml")["compare"](a=np.array([-128, -1, 0, 127], np.int8))
    assert [result.tolist() for result in results] == [[0, 0, 0, 0], [0, 1, 0, 0], [1, 1, 0, 0]]
