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
)
from tools import assert_tools_agree, device_memory_of, everything_each, findings

pytestmark = pytest.mark.system

MINILM_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
DECODERS = {
    "decoder-token": (1, "--weights=int4"),
    "decoder-prompt": (16, "--weights=int4"),
    "decoder-bytes": (16, "--weights=int4", "--precision=int8"),
    "decoder-halves": (2, "--weights=bf16", "--precision=fp16"),
}

HOST_CATEGORIES = """application_memory constants dma_buffers dma_rings driver_memory notifications
    tensors uncategorized"""
DEVICE_CATEGORIES = """collectives constants dma_rings driver_memory model_code
    model_shared_scratchpad nonshared_scratchpad notifications runtime_memory tensors
    uncategorized"""
OTHER_INFO = """inference_count model_load_count flop_count nc_time_in_use reset_req_count
    reset_fail_count"""
STATUSES = """success failure timeout exec_bad_input unsupported_neff_version hw_error generic_error
    resource_error resource_nc_error invalid_error oob_error hw_collectives_error hw_hbm_ue_error
    hw_repairable_hbm_ue_error hw_nc_ue_error hw_dma_abort_error execute_completed_with_error
    execute_completed_with_num_error execute_failed_to_queue execute_sw_nq_overflow
    execute_sw_semaphore_error execute_sw_event_error execute_sw_psum_collision
    execute_sw_sequencer_fatal"""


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


def test_node_is_of_the_kernels_class(guest):
    node = {"6.12": "/dev/accel/accel0", "6.1": "/dev/dri/renderD128"}[guest.kernel]
    assert guest.output("release").startswith(guest.kernel + ".")
    assert guest.output("nodes").split() == [node]


@pytest.mark.parametrize("suite", ["device-suite", "nrt-suite", "module-suite"])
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
    assert "y = [321, 0]" in guest.output(step)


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
    assert len(guest.output("nodes-loaded").split()) == 4


def test_the_largest_profile_idles_in_32_mb_with_no_thread(guest):
    guest.output("load-largest")
    before, after = (int(guest.output(f"memory-{s}").split()[1]) for s in ("unloaded", "idle"))
    assert (before - after) * 1024 < 32e6
    assert guest.output("threads-idle") == ""


def test_the_class_has_each_device_and_leaves_with_the_module(guest):
    assert set(guest.output("class").split()) == {f"neuron{index}" for index in range(16)}
    assert "No such file" in guest.complaint("class-unloaded")


def idle_counters(cores):
    """The counter files of a device, as AWS's driver names them."""
    memory = [f"stats/memory_usage/host_mem/{name}" for name in HOST_CATEGORIES.split()]
    counts = []
    for stats in (f"neuron_core{core}/stats" for core in range(cores)):
        memory += [f"{stats}/memory_usage/{place}" for place in ("host_mem", "device_mem")]
        memory += [f"{stats}/memory_usage/device_mem/{name}" for name in DEVICE_CATEGORIES.split()]
        counts += [f"{stats}/other_info/{name}" for name in OTHER_INFO.split()]
        counts += [f"{stats}/status/{name}" for name in STATUSES.split()]
    files = [f"{folder}/{name}" for folder in memory + counts for name in ("total", "present")]
    return dict.fromkeys(files + [f"{folder}/peak" for folder in memory], ("644", "0\n"))


@pytest.mark.parametrize(
    ("family", "cores", "links", "names"),
    [
        ("inf1", 4, "1", ["NDv1", "NCv1", "Inf1", "Inferentia"]),
        ("trn1", 2, "12, 3, 4, 1", ["NDv2", "NCv2", "Trn1", "Trainium1"]),
    ],
    ids=["inf1", "trn1"],
)
def test_sysfs_tree_has_the_files_of_aws(guest, family, cores, links, names):
    tree = guest.tree(f"tree-{family}")
    device_arch, core_arch, instance, device = (("644", f"{name}\n") for name in names)
    expected = idle_counters(cores) | {
        "core_count": ("400", str(cores)),
        "connected_devices": ("400", f"{links}\n"),
        "reset": ("600", "1\n"),
        "info/notify_delay": ("644", "-1\n"),
        "info/architecture/arch_type": device_arch,
        "info/architecture/instance_type": instance,
        "info/architecture/device_name": device,
        **{f"neuron_core{core}/info/architecture/arch_type": core_arch for core in range(cores)},
    }
    if family != "inf1":
        assert re.fullmatch(r"[0-9a-f]{16}\n", tree.pop("info/serial_number")[1])
        for name in ("sram_ecc", "mem_ecc", "mem_ecc_repairable"):
            expected[f"stats/hardware/{name}_uncorrected"] = ("644", "0\n")
    power = tree.pop("stats/power/utilization")[1]
    assert re.fullmatch(r"POWER_STATUS_NO_DATA,\d+(,0\.00){3}\n", power)
    assert tree == expected


def test_a_memory_error_shows_in_sysfs_until_the_machine_is_restored(guest):
    guest.output("memory-error")
    guest.output("restore")
    trees = [guest.tree(f"tree-{state}") for state in ("trn1", "struck", "restored")]
    counts = [tree["stats/hardware/mem_ecc_uncorrected"][1] for tree in trees]
    assert counts == ["0\n", "1\n", "0\n"]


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
