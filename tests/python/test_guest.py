# SPDX-License-Identifier: MIT
"""The module under QEMU. A boot is slow, so one runs guest_steps.sh and the tests read its record.

scripts/vm fails on any kernel warning, and so then does every test of that boot.
"""

import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, save
from onnx.helper import make_node

from command import port
from decoders import save_decoder
from graphs import Graph, describe
from record import Record
from support import (
    DEMO_MODEL,
    M32,
    PLAIN,
    PREFIX,
    TOP,
    VM,
    VNEURON,
    assert_suites_passed,
    fetch_model,
    need_packages,
    run,
    run_shell_library,
)
from tools import assert_tools_agree, device_memory_of, everything_each, findings
from trees import assert_idle_tree

pytestmark = pytest.mark.system

MINILM_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
DECODERS = {
    "decoder-token": (1, "--weights=int4"),
    "decoder-prompt": (16, "--weights=int4"),
    "decoder-bytes": (16, "--weights=int4", "--precision=int8"),
    "decoder-halves": (2, "--weights=bf16", "--precision=fp16"),
}

# All that vneuron looks for of AWS's driver.
STAND_IN = """
#include <linux/module.h>
MODULE_DESCRIPTION("A module of this name");
MODULE_LICENSE("GPL");
"""


def layers(g):
    """The kinds of convolution and of function that the real models below lack."""
    x = g.Conv(g.x(1, 128, 7, 7), g.w(128, 1, 3, 3), g.w(128), group=128, pads=[1, 1, 1, 1])
    x = g.Add(g.Conv(g.Tanh(x), g.w(128, 128, 3, 3), pads=[1, 1, 1, 1]), x)
    x = g.Conv(g.Expand(g.ReduceMax(x, axes=[1]), [1, 32, 7, 7]), g.w(32, 32, 1, 1))
    x = g.Conv(g.Concat(*[g.Log(g.Abs(x))] * 4, axis=2), g.w(32, 32, 3, 3), pads=[1, 1, 1, 1])
    return g.Sigmoid(g.Div(x, 500.0))


def prepare_layers(folder):
    graph = Graph()
    output = layers(graph)
    save(graph.model([describe(output, np.empty((1, 32, 28, 7), np.float32))]), folder / "l.onnx")
    prepare_model(folder, "layers", folder / "l.onnx", [], graph.feeds, output)
    listing = run(VNEURON, "inspect", folder / "layers.vneff").stdout
    assert all(kind in listing for kind in ("depthwise", " 1x16x", " 1x36x")), listing


def plan_model():
    """It has buckets, a state, and a branch within a loop whose turns are an input."""

    def graph(nodes, inputs, outputs, *weights):
        return helper.make_graph(nodes, "plan", inputs, outputs, weights)

    def branch(operator):
        return graph([make_node(operator, ["mixed"], [operator])], [], [port(operator, None)])

    turn = [
        make_node("MatMul", ["before", "w"], ["mixed"]),
        make_node("ReduceSum", ["mixed"], ["sum"], keepdims=0),
        make_node("Less", ["sum", "zero"], ["low"]),
        make_node("If", ["low"], ["after"], then_branch=branch("Abs"), else_branch=branch("Sin")),
    ]
    counters = [port("i", [], TensorProto.INT64), port("go", [], TensorProto.BOOL)]
    body = graph(turn, [*counters, port("before", None)], [counters[1], port("after", None)])
    nodes = [
        make_node("Add", ["input_x", "input_total"], ["start"]),
        make_node("Loop", ["input_turns", "", "start"], ["y"], body=body),
        make_node("ReduceMax", ["y"], ["top"], axes=[0]),
        make_node("Add", ["input_total", "top"], ["total"]),
    ]
    inputs = [
        port("input_x", ["rows", 20]),
        port("input_turns", [], TensorProto.INT64),
        port("input_total", [1, 20]),
    ]
    weights = {"w": np.random.default_rng(0).normal(size=(20, 20)) / 4, "zero": np.zeros(())}
    weights = [numpy_helper.from_array(x.astype("f"), name) for name, x in weights.items()]
    whole = graph(nodes, inputs, [port("y", None), port("total", None)], *weights)
    return helper.make_model(whole, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def plan_inputs(rows):
    x, total = np.split(np.random.default_rng(1).normal(size=(rows + 1, 20)).astype("f"), [rows])
    return {"input_x": x, "input_turns": np.array(6), "input_total": total}


def prepare_plans(folder):
    save(plan_model(), folder / "p.onnx")
    for rows in (1, 3):
        arguments = (folder / "p.onnx", ["rows=1,3"], plan_inputs(rows), "total")
        prepare_model(folder, f"plan-{rows}", *arguments, "--state=input_total=total")


def prepare_decoders(folder):
    """One token and many take different kernels, and so do reals and bytes."""
    onnx = save_decoder(folder / "d.onnx", window=9)
    for name, (tokens, *options) in DECODERS.items():
        inputs = {"input_ids": np.arange(tokens)[None] + 5, "past_length": np.array([3])}
        prepare_model(folder, name, onnx, [], inputs, "logits", "--max-tokens=40", *options)


def prepare_gradients(folder):
    """As a step of training has them: computed filters, a transposed left side, and strips."""
    g = Graph()
    image = g.Conv(g.x(2, 32, 16, 16), g.x(32, 32, 3, 3), pads=[1] * 4)
    rows = g.Reshape(image, [32, 512])
    moment = g.Add(g.Mul(g.MatMul(g.Transpose(rows), rows), g.x()), g.Mul(g.x(512, 512), 0.9))
    output = g.Div(moment, g.Add(g.Sqrt(g.Abs(g.x(512, 512))), 0.1))
    save(g.model([describe(output, np.empty((512, 512), np.float32))]), folder / "g.onnx")
    prepare_model(folder, "gradients", folder / "g.onnx", [], g.feeds, output)


def prepare_model(folder, name, onnx, dims, inputs, output, *options):
    """Leaves NAME.vneff, NAME.arguments for `vneuron run`, and the answer in NAME-embedded.npy."""
    options = (*options, *(f"--dim={dim}" for dim in dims))
    run(VNEURON, "compile", onnx, "-o", folder / f"{name}.vneff", *options)
    arguments = [f"{name}.vneff", "--output", f"{output}={name}.npy"]
    for key, values in inputs.items():
        np.save(folder / f"{name}-{key}.npy", values)
        arguments += ["--input", f"{key}={name}-{key}.npy"]
    (folder / f"{name}.arguments").write_text("\n".join(arguments) + "\n")

    # A session's fixtures come before the one that clears the environment.
    settings = {"VNEURON_BACKEND": "embedded", "VNEURON_ISA": "", "VNEURON_STATE_DIR": "state"}
    run(VNEURON, "run", *arguments, cwd=folder, env=settings)
    (folder / f"{name}.npy").rename(folder / f"{name}-embedded.npy")
    return arguments


@pytest.fixture(scope="session")
def material(tmp_path_factory):
    folder = tmp_path_factory.mktemp("material")
    random = np.random.default_rng(1)
    images = {"image": random.random((2, 1, 28, 28), np.float32)}
    prepare_model(folder, "demo", DEMO_MODEL, ["batch=2"], images, "probabilities")
    prepare_layers(folder)
    prepare_plans(folder)
    prepare_decoders(folder)
    prepare_gradients(folder)
    graph = Graph()
    output = graph.MatMul(graph.x(16, 64), graph.w(64, 64))
    save(graph.model([describe(output, np.empty((16, 64), np.float32))]), folder / "q.onnx")
    run(VNEURON, "compile", folder / "q.onnx", "-o", folder / "queued.vneff")
    run(VNEURON, "compile", DEMO_MODEL, "-o", folder / "large.vneff", "--dim", "batch=2000")

    ids = random.integers(1000, 30000, (1, 16))
    tokens = dict(zip(MINILM_INPUTS, [ids, np.ones_like(ids), np.zeros_like(ids)], strict=True))
    dims = ["batch_size=1", "sequence_length=16"]
    minilm = fetch_model("minilm") / "model.onnx"
    prepare_model(folder, "minilm", minilm, dims, tokens, "last_hidden_state")

    (folder / "monitor.json").write_text(json.dumps(everything_each("100ms")))
    for i in range(4):
        config = {"name": f"nrtd{i}", "server_port": f"unix:/run/neuron.sock{i}", "devices": [i]}
        (folder / f"nrtd{i}.json").write_text(json.dumps(config))
    (folder / "neuron-rtd.config").write_text('{"init_config": {"num_hugepages_per_device": 10}}')
    source = TOP / "userspace/examples/rings.c"
    need_packages("gcc-12-multilib")
    for name, options in (("rings", []), ("rings-32", [*M32, "-static"])):
        run("cc", *options, "-Wall", "-Werror", f"-I{PREFIX}/include", source, "-o", folder / name)
    return folder


@dataclass
class Guest(Record):
    kernel: str

    def tree(self, step):
        """The mode and the text of each file in a device's sysfs tree."""
        listing, contents = self.output(step).split("\n\n", 1)
        texts = dict(entry.split(":", 1) for entry in contents.split("\0") if entry)
        return {path: (mode, texts[path]) for path, mode in map(str.split, listing.splitlines())}


@pytest.fixture(scope="session", params=["6.12", "6.1"])
def guest(request, material, tmp_path_factory):
    folder = tmp_path_factory.mktemp(f"guest-{request.param}-")
    shutil.copytree(material, folder, copy_function=os.link, dirs_exist_ok=True)
    (folder / "neuron.c").write_text(STAND_IN)
    (folder / "Kbuild").write_text("obj-m := neuron.o\n")
    build = 'need_kernel "$1" && make -C "$kernel_headers" M="$2" CONFIG_DEBUG_INFO_BTF_MODULES='
    run_shell_library(build, request.param, folder)
    run(
        *(VM, "--kernel", request.param, "--share", folder, "--timeout", 1200, "--"),
        *(Path(__file__).with_name("guest_steps.sh"), folder, PLAIN / "tests"),
        env={"PATH": f"{VNEURON.parent}:{os.environ['PATH']}:/usr/sbin:/sbin"},
        timeout=1800,
    )
    return Guest(folder, request.param)


def assert_ran_in_hugepages(report, inputs, output):
    assert "backend: kernel" in report
    for name in inputs:
        assert f"input {name}: hugepages, DMA-mapped" in report
    assert f"output {output}: hugepages, DMA-mapped" in report


def assert_same_bytes(path, expected):
    values = np.load(expected)
    assert np.isfinite(values).all() and np.ptp(values) > 0
    assert path.read_bytes() == expected.read_bytes()


def test_a_device_has_its_own_node_and_one_of_the_kernels_class(guest):
    node = {"6.12": "/dev/accel/accel0", "6.1": "/dev/dri/renderD128"}[guest.kernel]
    assert guest.output("release").startswith(guest.kernel + ".")
    assert guest.output("nodes").split() == ["/dev/neuron0", node]


@pytest.mark.parametrize(
    "suite", ["device-suite", "device-suite-drm", "nrt-suite", "module-suite", "module-suite-drm"]
)
def test_suite(guest, suite):
    assert_suites_passed(guest.output(suite))


def test_other_layers_give_the_embedded_bytes(guest):
    guest.output("layers")
    assert_same_bytes(guest.folder / "layers-kernel.npy", guest.folder / "layers-embedded.npy")


@pytest.mark.parametrize("name", ["plan-1", "plan-3", "gradients", *DECODERS])
def test_plans_gradients_and_decoders_give_the_embedded_bytes(guest, name):
    assert "backend: kernel" in guest.output(name)
    assert_same_bytes(guest.folder / f"{name}-kernel.npy", guest.folder / f"{name}-embedded.npy")


def test_two_ranks_get_right_sums(guest):
    assert re.search(r"1048576 +262144 +fp32", guest.output("collectives"))


def test_a_full_queue_completes_every_job(guest):
    assert "runs: 5120," in guest.output("in-flight")


@pytest.mark.parametrize("backend", ["kernel", "embedded"])
def test_a_full_cgroup_refuses_memory_and_kills_nobody(guest, backend):
    complaint = guest.complaint(f"cgroup-{backend}")
    assert re.search(r"this cgroup is out of memory \(.* left of 60\.0 MiB\)", complaint)
    assert "runs: 1," in guest.output(f"cgroup-{backend}-fits")
    assert "oom_kill 0" in guest.output("cgroup-events")


def test_parameters(guest):
    assert "no parameter 'thread'" in guest.complaint("unknown-parameter")
    assert "backend: kernel, plain, 1 thread\n" in guest.output("limited")
    assert "may take 20.0 MiB of this host's RAM" in guest.complaint("over-limit")


@pytest.mark.parametrize("step", ["example", "example-32"])
def test_uapi_example(guest, step):
    for node in guest.output("nodes").split():
        assert "y = [321, 0]" in guest.output(f"{step}-{Path(node).name}")


def test_tracepoints_tell_of_submissions_a_fault_and_a_reset(guest):
    events = re.findall(r"vneuron_(\w+): device=0 core=1 (.*)", guest.outcome("events")[1])
    program = events[0][1].split()[1]
    assert events == [
        ("submit", f"sequence=0 {program}"),
        ("complete", "sequence=0 status=0"),
        ("submit", f"sequence=1 {program}"),
        ("fault", "kind=4 rule=1"),
        ("complete", "sequence=1 status=11"),
        ("reset", "count=1 failed=0"),
    ]


def test_the_module_stays_out_while_aws_has_a_driver_loaded(guest):
    assert "run 'sudo rmmod neuron' first" in guest.complaint("beside-aws")
    assert "busy" in guest.complaint("beside-aws-modprobe")
    assert "AWS's driver is loaded" in guest.output("beside-aws-log")


def test_exec_hides_the_modules_devices_behind_its_own(guest):
    assert guest.output("exec").startswith("/dev/neuron0\ninstance-type: inf2.xlarge\n")


@pytest.mark.parametrize(
    ("model", "inputs", "output"),
    [("demo", ["image"], "probabilities"), ("minilm", MINILM_INPUTS, "last_hidden_state")],
    ids=["demo", "minilm"],
)
def test_model_gives_the_embedded_bytes_from_hugepages(guest, model, inputs, output):
    assert_ran_in_hugepages(guest.output(model), inputs, output)
    assert_same_bytes(guest.folder / f"{model}-kernel.npy", guest.folder / f"{model}-embedded.npy")


def test_reset_fails_the_job_and_the_next_load_works(guest):
    guest.output("reset")
    assert "core 0 was reset" in guest.complaint("interrupted")
    assert "backend: kernel" in guest.output("after-reset")
    assert_same_bytes(guest.folder / "demo-after-reset.npy", guest.folder / "demo-embedded.npy")


def test_unload_leaves_the_hugepages_as_they_were(guest):
    guest.output("unload")
    guest.output("last-unload")
    assert guest.output("nodes-unloaded").split() == []
    before = guest.output("pool-before")
    assert int(before.split()[1]) > 0
    assert guest.output("pool-after") == before
    assert guest.output("pool-after-suites") == before
    assert guest.output("pool-at-end") == before


def test_load_makes_the_nodes_of_the_profile(guest):
    guest.output("load")
    assert len(guest.output("nodes-loaded").split()) == 2 * 4


def test_the_largest_profile_idles_in_32_mb_with_no_thread(guest):
    guest.output("load-largest")
    before, after = (int(guest.output(f"memory-{s}").split()[1]) for s in ("unloaded", "idle"))
    assert (before - after) * 1024 < 32e6
    assert guest.output("threads-idle") == ""


def test_the_class_has_each_device_and_leaves_with_the_module(guest):
    assert set(guest.output("class").split()) == {f"neuron{index}" for index in range(16)}
    assert "No such file" in guest.complaint("class-unloaded")


@pytest.mark.parametrize("profile", ["inf1.24xlarge", "trn1.32xlarge"])
def test_sysfs_tree_has_the_files_of_aws(guest, profile):
    assert_idle_tree(guest.tree(f"tree-{profile[:4]}"), profile)


def test_a_memory_error_shows_in_sysfs_until_the_machine_is_restored(guest):
    guest.output("memory-error")
    detected = r".* NEURON_HW_ERR=HBM_UNCORRECTABLE_ERROR .*nd-id=0 nc-id=1\n"
    assert re.fullmatch(detected, guest.output("memory-error-log"))
    guest.output("restore")
    trees = [guest.tree(f"tree-{state}") for state in ("trn1", "struck", "restored")]
    counts = [tree["stats/hardware/mem_ecc_uncorrected"][1] for tree in trees]
    assert counts == ["0\n", "1\n", "0\n"]
    assert [tree["health_status/hw_error_event"][1] for tree in trees] == counts


def test_unknown_profile_is_refused(guest):
    assert "inf9.tiny" in guest.complaint("unknown-profile")
    assert "Invalid argument" in guest.complaint("unknown-profile-modprobe")
    assert guest.output("nodes-refused").split() == []


def test_tools_sysfs_and_fdinfo_agree_under_a_known_load(guest):
    pid, inferences, running_ns = map(int, guest.output("tenant").split())
    memory = device_memory_of(guest.folder / "demo.vneff", batch=2)
    ls, status, report = (json.loads(guest.output(s)) for s in ("ls-json", "status", "monitor"))
    assert inferences == 6
    assert_tools_agree(pid, inferences, running_ns, memory, ls, status, report)
    assert ", kernel backend\n" in guest.output("ls")
    assert [device["hugepages_used"] for device in status["devices"]] == [0, 2, 0, 0]
    host_memory = status["processes"][0]["host_memory"]

    # The library has two descriptors of each node, which must read alike.
    (record,) = {r for r in guest.output("fdinfo").split("drm-driver") if "neuron1\n" in r}
    fdinfo = dict(re.findall(r"([\w-]+):\s+(.*)", record))
    assert fdinfo["vneuron-cores"] == "1-2"
    assert fdinfo["drm-engine-neuroncore"] == f"{running_ns} ns"
    assert fdinfo["drm-total-device"] == f"{2 * memory // 1024} KiB"
    assert fdinfo["drm-total-memory"] == f"{host_memory // 1024} KiB"

    def totals(counter):
        tree = guest.tree("tree-in-use")
        return [int(tree[f"neuron_core{core}/stats/{counter}/total"][1]) for core in range(4)]

    assert totals("other_info/inference_count") == totals("status/success") == [0, 3, 3, 0]
    assert totals("memory_usage/device_mem") == [0, memory, memory, 0]
    assert sum(totals("memory_usage/host_mem")) == host_memory
    assert sum(totals("other_info/nc_time_in_use")) == pytest.approx(running_ns / 1000, abs=2)


def test_utilisation_and_memory_follow_the_load(guest):
    busy = [int(row.split()[2]) > 0 for row in guest.output("watch").splitlines()[-4:]]
    assert busy == [False, True, True, False]
    idle = json.loads(guest.output("status-idle"))
    assert idle["processes"] == []
    assert {device["memory_used"] + device["hugepages_used"] for device in idle["devices"]} == {0}


def test_doctor_passes_a_working_module(guest):
    found = findings(guest.output("doctor"))
    assert found["devices"] == ("ok", "16 healthy cores of an inf1.6xlarge, on the kernel backend")
    assert [found[check][0] for check in ("hugepages", "memlock", "inference")] == ["ok"] * 3


@pytest.mark.parametrize(
    ("trouble", "check", "remedy"),
    [
        ("container", "nodes", "start it with '--device /dev/neuron0'"),
        ("groups", "groups", "sudo usermod -aG disk $USER"),
        ("hugepages", "hugepages", "0 available; run 'sudo sysctl vm.nr_hugepages="),
        ("memlock", "memlock", "limit of 64.0 KiB; raise it with 'ulimit -l'"),
        ("unsigned", "nodes", "run 'sudo vneuron load'"),
    ],
)
def test_doctor_and_library_give_the_same_remedy(guest, trouble, check, remedy):
    status, examination, _ = guest.outcome(f"doctor-{trouble}")
    verdict, text = findings(examination)[check]
    assert (status, verdict) == (1, "FAIL")
    assert remedy in text
    assert remedy in guest.complaint(f"library-{trouble}")


def test_a_shortage_of_one_hugepage_is_in_the_singular(guest):
    assert "1 is needed and 0 available" in guest.complaint("library-hugepages")


def test_a_device_that_is_barred_under_one_name_is_opened_by_another(guest):
    guest.complaint("library-groups")
    guest.output("second-name")


def test_a_device_keeps_its_number_where_it_is_the_only_one(guest):
    status, listed, complaint = guest.outcome("one-device")
    assert (status, listed) == (0, "device 2: lost; run 'vneuron plug --device 2'\n")
    assert "this process sees no device 0" in complaint


def test_doctor_knows_that_an_unsigned_module_is_refused(guest):
    verdict, text = findings(guest.outcome("doctor-unsigned")[1])["signature"]
    assert verdict == "FAIL"
    assert re.search(r"sign-file sha256 KEY CERTIFICATE /\S+/vneuron.ko", text)


def test_four_daemons_serve_from_their_hugepages_and_one_dies_alone(guest):
    for step in ("daemon0", "daemon1", "daemon2", "daemon3", "survivor0", "survivor2", "survivor3"):
        guest.output(step)
        assert_same_bytes(guest.folder / f"{step}.npy", guest.folder / "demo-embedded.npy")
    before, after = (json.loads(guest.output(f"{s}-status")) for s in ("daemons", "survivors"))
    assert [process["tag"] for process in before["processes"]] == [f"nrtd{i}" for i in range(4)]
    assert [device["hugepages_used"] for device in before["devices"]] == [10] * 4
    assert [device["hugepages_used"] for device in after["devices"]] == [10, 0, 10, 10]
    assert [guest.outcome(f"drained{i}")[0] for i in (0, 2, 3)] == [0] * 3


@pytest.mark.full
def test_resnet50_gives_the_embedded_bytes_from_hugepages(tmp_path):
    inputs = {"pixel_values": np.random.default_rng(2).standard_normal((1, 3, 224, 224), "f")}
    onnx = fetch_model("resnet50") / "model.onnx"
    arguments = prepare_model(tmp_path, "resnet50", onnx, ["batch=1"], inputs, "logits")
    command = [VNEURON, "run", "--verbose", *arguments]
    result = run(VM, "--share", ".", "--", *command, cwd=tmp_path, timeout=3600)
    assert_ran_in_hugepages(result.stderr, inputs, "logits")
    assert_same_bytes(tmp_path / "resnet50.npy", tmp_path / "resnet50-embedded.npy")
