# SPDX-License-Identifier: MIT
"""torch.jit.save and torch.jit.load."""

import io
import json
import os
import pickle
import zipfile
from pathlib import Path

import pytest
import torch

import torch_neuronx
from helpers import Net, assert_agree, holders, traced_net
from vneuron_torch.archive import VERSION
from vneuron_torch.compiled import Program

X = torch.linspace(-1, 1, 16).view(2, 8)


def rewrite(change, path="model.pt"):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["vneuron-torch.json"])
    change(manifest)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members | {"vneuron-torch.json": json.dumps(manifest)}).items():
            archive.writestr(name, data)


def test_paths_buffers_pickles_and_extra_files():
    model, buffer, extra = traced_net(), io.BytesIO(), {"labels": "", "absent": ""}
    torch.jit.save(model, Path("a model's $name.pt"), _extra_files={"labels": "café"})
    model.save(buffer)
    assert holders() == {}
    buffer.seek(0)
    loaded = torch.jit.load("a model's $name.pt", map_location="cpu", _extra_files=extra)
    assert extra == {"labels": "café".encode(), "absent": ""}
    assert loaded.cores == (0,)
    for each in (
        loaded.eval().to("cpu"),
        torch.jit.load(buffer),
        pickle.loads(pickle.dumps(model)),
    ):
        assert_agree(each(X), Net()(X))


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_stored_model_of_each_format_gives_its_answers(version):
    """Never make these files again. Between them, a format's have every kind of record."""
    folder = Path(__file__).parents[1] / f"abi/torch-format-{version}"
    calls = torch.load(folder / "calls.pt")
    assert sorted(calls) == ["buckets", "partitioned", "weights"]
    for name, (inputs, expected) in calls.items():
        assert_agree(torch.jit.load(folder / f"{name}.pt")(*inputs), expected)


def test_equal_models_give_equal_files():
    assert traced_net().save_to_buffer() == traced_net().save_to_buffer()


def test_a_save_that_fails_leaves_the_old_file(monkeypatch):
    def chunks(_):
        yield b"a part"
        raise KeyboardInterrupt

    model = traced_net()
    Path("old.pt").write_text("old")
    Path("old.pt").chmod(0o600)
    Path("model.pt").symlink_to("old.pt")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Program, "chunks", chunks)
        model.save("model.pt")
    assert (sorted(os.listdir()), Path("old.pt").read_text()) == (["model.pt", "old.pt"], "old")
    model.save("model.pt")
    assert Path("old.pt").stat().st_mode & 0o777 == 0o600
    assert_agree(torch.jit.load("old.pt")(X), Net()(X))


def test_a_lazy_model_outlives_its_file():
    model = traced_net()
    torch_neuronx.lazy_load(model)
    model.save("model.pt")
    loaded = torch.jit.load("model.pt")
    Path("model.pt").write_bytes(b"")
    assert holders() == {}
    assert_agree(loaded(X), Net()(X))


def test_a_call_waits_for_a_load_in_the_background():
    model = traced_net()
    torch_neuronx.async_load(model)
    model.save("model.pt")
    assert_agree(torch.jit.load("model.pt")(X), Net()(X))


def test_torchscript_goes_to_pytorch():
    torch.jit.save(torch.jit.trace(Net(), X), "script.pt")
    loaded = torch.jit.load("script.pt")
    assert isinstance(loaded, torch.jit.ScriptModule)
    assert_agree(loaded(X), Net()(X))
    with pytest.raises(ValueError, match="does not exist"):
        torch.jit.load("absent.pt")


def test_a_file_from_aws_is_refused():
    with zipfile.ZipFile("aws.pt", "w") as archive:
        archive.writestr("aws/code/__torch__/m.py", "model : __torch__.torch.classes.neuron.Model")
    with pytest.raises(RuntimeError, match=r"aws\.pt holds a NEFF .* trace the model again"):
        torch.jit.load("aws.pt")


def test_damage_is_named():
    whole = traced_net(inline_weights_to_neff=False).save_to_buffer()
    middle = len(whole) // 2
    for data in (whole[:middle], whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]):
        Path("model.pt").write_bytes(data)
        with pytest.raises(RuntimeError, match=r"model\.pt is damaged or cut short"):
            torch.jit.load("model.pt")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m: m.update(version=2), "saved in format 2"),
        (lambda m: m["buckets"][0]["input_types"][0][0].pop(), "another type than its source"),
        (lambda m: m["residents"][0][1][0].append(1000), "wrong size"),
        (lambda m: m.pop("settings"), "damaged"),
    ],
)
def test_a_manifest_is_not_trusted(change, words):
    traced_net(inline_weights_to_neff=False).save("model.pt")
    rewrite(change)
    with pytest.raises(RuntimeError, match=words):
        torch.jit.load("model.pt")


def test_a_file_cannot_name_an_operator_that_reaches_files():
    config = torch_neuronx.PartitionerConfig(model_support_percentage_threshold=0)
    with pytest.warns(UserWarning, match="aten::nonzero"):
        torch_neuronx.trace(torch.nonzero, X, partitioner_config=config).save("model.pt")
    rewrite(lambda m: m["buckets"][0]["stages"][0]["steps"][0].update(kind="aten::from_file"))
    with pytest.raises(RuntimeError, match=r"aten::from_file .* may not"):
        torch.jit.load("model.pt")
