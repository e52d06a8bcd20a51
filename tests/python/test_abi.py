# SPDX-License-Identifier: MIT
"""What was built or stored with one release must work with every later one."""

import re
import struct

import numpy as np
import pytest

from graphs import assert_matches
from interface import INCLUDE, facts, including, recorded, values
from support import M32, TOP, VNEURON, need_packages, run

UAPI = "vneuron/vneuron_[ai]*.h"
FORMAT = int(re.search(r"VNEFF_VERSION (\d+)", (TOP / "userspace/model/vneff.h").read_text())[1])


@pytest.mark.system
def test_the_interface_only_grows_and_is_all_recorded():
    now = facts()
    assert sorted(recorded() - now) == [], "these have changed or gone, which breaks programs"
    assert sorted(now - recorded()) == [], "record these with tests/python/interface.py"


def test_the_uapi_has_no_implicit_padding():
    check = ["cc", INCLUDE, "-Wpadded", "-Werror", "-fsyntax-only", "-xc", "-"]
    run(*check, input=including(UAPI))
    padded = including(UAPI) + "struct padded { __u32 a; __u64 b; };"
    assert "padding struct" in run(*check, input=padded, check=False).stderr


def test_the_uapi_is_the_same_for_a_32_bit_client():
    need_packages("gcc-12-multilib")
    claims = values(including(UAPI))
    assert "sizeof(struct vneuron_instruction) == 320" in claims
    source = including(UAPI) + "".join(f'_Static_assert({c}, "");\n' for c in claims)
    run("cc", *M32, INCLUDE, "-fsyntax-only", "-xc", "-", input=source)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_model_of_each_format_gives_its_answers(version, tmp_path):
    """Never make these files again. The answers in the archive are ONNX Runtime's."""
    model = TOP / f"tests/abi/format-{version}.vneff"
    assert struct.unpack_from("<I", model.read_bytes(), 8) == (version,)
    stored = np.load(model.with_suffix(".npz"))
    np.savez(tmp_path / "in.npz", **{name: stored[name] for name in stored if "input" in name})
    run(VNEURON, "run", model, "--input", "in.npz", "--output", "out.npz", cwd=tmp_path)
    answers = np.load(tmp_path / "out.npz")
    assert sorted(answers) == sorted(name for name in stored if "input" not in name) != []
    for name in answers:
        assert_matches(answers[name], stored[name], name)
