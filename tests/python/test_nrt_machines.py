# SPDX-License-Identifier: MIT
"""libnrt on the larger profiles and across processes, and what it writes to files and logs."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest

from support import DEMO_MODEL, PREFIX, VNEURON, run

# Says that it is ready, waits for the start, takes its cores, and holds them until its input ends.
HOLDER = r"""
#include <nrt/nrt.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    char byte;

    dprintf(1, "ready\n");
    if (read(0, &byte, 1) != 1)
        return 1;
    dprintf(1, "%s\n", nrt_get_status_as_str(nrt_init(NRT_FRAMEWORK_TYPE_NO_FW, "", "")));
    return read(0, &byte, 1);
}
"""

# Stands in for libc's function, so that nothing reaches the host's log.
FAKE_SYSLOG = r"""
#include <stdarg.h>
#include <stdio.h>

#define PRINT { va_list a; va_start(a, text); printf("<%d>", priority); vprintf(text, a); }
void syslog(int priority, const char *text, ...) PRINT
void __syslog_chk(int priority, int flag, const char *text, ...) PRINT
"""

PRELUDE = f"""
import struct, subprocess, sys
from ctypes import *
nrt = CDLL("{PREFIX}/lib/libnrt.so.1")

def new(function, *arguments):
    handle = c_void_p()
    assert function(*arguments, byref(handle)) == 0
    return handle

def load(core, count):
    data = open(sys.argv[1], "rb").read()
    return new(nrt.nrt_load, data, c_size_t(len(data)), core, count)

def infer(model):
    info = new(nrt.nrt_get_model_tensor_info, model).value
    sets = [new(nrt.nrt_allocate_tensor_set) for _ in range(2)]
    for i in range(c_uint64.from_address(info).value):
        name, usage, size = struct.unpack("256sIQ", string_at(info + 8 + 296 * i, 272))
        tensor = new(nrt.nrt_tensor_allocate, 2, -1, c_size_t(size), name)
        nrt.nrt_add_tensor_to_tensor_set(sets[usage], name, tensor)
    status, answer = nrt.nrt_execute(model, *sets), create_string_buffer(size)
    nrt.nrt_tensor_read(tensor, answer, c_size_t(0), c_size_t(size))
    return status or answer.raw.hex()
"""


def script(code, *arguments, **env):
    return run(sys.executable, "-c", PRELUDE + code, *arguments, env=env)


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "demo.vneff"
    run(VNEURON, "compile", DEMO_MODEL, "-o", path, "--dim", "batch=1")
    return path


@pytest.fixture
def race(tmp_path):
    """Lets some holders call nrt_init() at once, and returns them by status."""
    program = tmp_path / "holder"
    flags = (f"-I{PREFIX}/include", f"-L{PREFIX}/lib", "-lnrt", f"-Wl,-rpath,{PREFIX}/lib")
    run("cc", "-xc", "-", "-o", program, *flags, input=HOLDER)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)

    def start(count, **env):
        holders = [
            stack.enter_context(subprocess.Popen(program, env=os.environ | env, text=True, **pipes))
            for _ in range(count)
        ]
        for holder in holders:
            assert holder.stdout.readline() == "ready\n"
        for holder in holders:
            os.write(holder.stdin.fileno(), b"!")
        statuses = {}
        for holder in holders:
            statuses.setdefault(holder.stdout.readline().strip(), []).append(holder)
        return statuses

    with ExitStack() as stack:
        yield start


def test_64_racers_get_a_core_each_and_the_65th_is_refused(race, monkeypatch):
    monkeypatch.setenv("VNEURON_PROFILE", "inf1.24xlarge")
    monkeypatch.setenv("NEURON_RT_NUM_CORES", "1")
    winners = race(64)["NRT_SUCCESS"]
    assert len(winners) == 64

    message = race(1)["NRT_FAILURE"][0].communicate()[1]
    holders = dict(re.findall(r"PID (\d+) \(holder, [^)]*\) holds core (\d+)", message))
    assert set(holders) == {str(winner.pid) for winner in winners}
    assert sorted(map(int, holders.values())) == list(range(64))
    assert "lower NEURON_RT_NUM_CORES" in message

    winners[0].kill()
    winners[0].wait()
    assert {status: len(group) for status, group in race(4).items()} == {
        "NRT_SUCCESS": 1,
        "NRT_FAILURE": 3,
    }


def test_a_claim_across_devices_is_all_or_nothing(race, monkeypatch):
    monkeypatch.setenv("VNEURON_PROFILE", "inf1.6xlarge")
    (holder,) = race(1, NEURON_RT_VISIBLE_CORES="9")["NRT_SUCCESS"]
    (loser,) = race(1, NEURON_RT_VISIBLE_CORES="2-10")["NRT_FAILURE"]
    assert re.search(rf"PID {holder.pid} \(.*\) holds core 9\b", loser.stderr.readline())
    # The loser still runs, so these are free only if it gave them back.
    assert "NRT_SUCCESS" in race(1, NEURON_RT_NUM_CORES="9")
    assert "NRT_FAILURE" in race(1, NEURON_RT_NUM_CORES="7")
    assert "NRT_SUCCESS" in race(1, NEURON_RT_VISIBLE_CORES="15,10-14")


def test_a_lost_device_spares_the_cores_of_another(model):
    code = """
assert nrt.nrt_init(1, b"", b"") == 0
models = [load(0, 1), load(1, 1)]
print(*map(infer, models))
subprocess.run([sys.argv[2], "unplug", "--device", "1"], check=True, stdout=sys.stderr)
print(*map(infer, models))
"""
    env = {"VNEURON_PROFILE": "inf2.24xlarge", "NEURON_RT_VISIBLE_CORES": "1-2"}
    first, second, spared, lost = script(code, model, VNEURON, **env).stdout.split()
    assert len(first) == 80
    assert first == second == spared
    assert lost == "6"


@pytest.mark.parametrize(
    ("profile", "expected"),
    [
        ("inf1.xlarge", "4 1 0 inf1"),
        ("inf1.2xlarge", "4 1 1 inf1"),
        ("inf1.6xlarge", "16 1 3 inf1"),
        ("inf1.24xlarge", "64 1 5 inf1"),
        ("inf2.xlarge", "2 4 0 inf2"),
        ("inf2.8xlarge", "2 4 4 inf2"),
        ("inf2.24xlarge", "12 4 5 inf2"),
        ("inf2.48xlarge", "24 4 7 inf2"),
        ("trn1.2xlarge", "2 2 1 trn1"),
        ("trn1.32xlarge", "32 2 6 trn1"),
        ("trn1n.32xlarge", "32 3 6 trn1"),
    ],
)
def test_cores_family_and_size_are_known_before_init(profile, expected):
    code = """
info = create_string_buffer(32)
assert nrt.nrt_get_instance_info(info, c_size_t(32)) == 0
family, size, name = struct.unpack_from("II4s", info)
print(new(nrt.nrt_get_total_nc_count).value, family, size, name.decode(), end="")
"""
    assert script(code, VNEURON_PROFILE=profile, NEURON_RT_NUM_CORES="1").stdout == expected


def test_a_profile_is_json_with_a_track_for_each_replica(model, tmp_path):
    code = """
assert nrt.nrt_init(1, b"", b"") == 0
model, path = load(3, 2), sys.argv[2].encode()
print(infer(model))
assert nrt.nrt_profile_start(model, path) == 0
print(infer(model), infer(model))
assert nrt.nrt_profile_stop(path) == 0
"""
    path = tmp_path / "trace.json"
    assert len(set(script(code, model, path, VNEURON_PROFILE="inf1.6xlarge").stdout.split())) == 1
    tracks = {}
    for event in json.loads(path.read_text())["traceEvents"]:
        if event["ph"] == "X":
            assert event["dur"] >= 0
            tracks.setdefault((event["pid"], event["tid"]), []).append(event["name"])
    first, second = tracks.values()
    assert first == second
    assert len(first) > 2


FETCH = """
text, size = c_char_p(), c_size_t()
assert nrt.nrt_sys_trace_fetch_events(byref(text), byref(size), None) == 0
sys.stdout.buffer.write(string_at(text, size.value))
"""


def spans_of(events):
    """Pairs each start with its stop, as AWS's benchmark runner does."""
    starts, spans = {}, []
    for event in events:
        if event["phase"] == "start":
            starts[event["tracking_id"]] = event
        else:
            spans.append((starts.pop(event["tracking_id"]), event))
    assert not starts
    return spans


def test_the_system_trace_has_the_device_s_times_for_each_stage(tmp_path):
    code = """
assert nrt.nrt_sys_trace_start(None) == nrt.nrt_init(1, b"", b"") == 0
model, path = load(1, -1), sys.argv[2].encode()
assert nrt.nrt_profile_start(model, path) == 0
infer(model)
assert nrt.nrt_profile_stop(path) == nrt.nrt_unload(model) == 0
"""
    model, path = tmp_path / "staged.vneff", tmp_path / "trace.json"
    run(VNEURON, "compile", DEMO_MODEL, "-o", model, "--dim", "batch=1", "--cores=2")
    env = {"VNEURON_PROFILE": "inf1.6xlarge", "NEURON_RT_VISIBLE_CORES": "2-4"}
    events = json.loads(script(code + FETCH, model, path, **env).stdout)["events"]
    times = [event["timestamp_ns"] for event in events]
    assert times == sorted(times)
    assert abs(times[0] / 1e9 - path.stat().st_mtime) < 3600
    assert [(e["event_type"], e["nc_idx"]) for e in events if e["phase"] == "start"] == [
        ("nrt_load", 1),
        *[("nrt_tensor_allocate", 0)] * 2,
        ("nrt_execute", 1),
        ("nc_exec_running", 1),
        ("nc_exec_running", 2),
        ("nrt_tensor_read", 0),
        ("nrt_unload", 1),
    ]
    running = [pair for pair in spans_of(events) if pair[0]["event_type"] == "nc_exec_running"]
    (begin, middle), (_, end) = [[e["data"] for e in pair] for pair in running]
    assert (middle["device_core_idx"], end["device_core_idx"]) == (3, 4)
    assert middle["exec_id"] == end["exec_id"]
    steps = [e for e in json.loads(path.read_text())["traceEvents"] if e["ph"] == "X"]
    assert begin["nc_timestamp_ns"] == pytest.approx(1000 * steps[0]["ts"], abs=2)
    last = steps[-1]["ts"] + steps[-1]["dur"]
    assert end["nc_timestamp_ns"] == pytest.approx(1000 * last, abs=2)


def test_a_name_stays_text_in_the_system_trace():
    code = r"""
assert nrt.nrt_init(1, b"", b"") == nrt.nrt_sys_trace_start(None) == 0
for name in '"}\\ü'.encode(), b"\n\xff", b"x" * 999:
    new(nrt.nrt_tensor_allocate, 2, -1, c_size_t(7), name)
"""
    spans = spans_of(json.loads(script(code + FETCH).stdout)["events"])
    assert [start["data"] for start, _ in spans] == [
        {"size": 7, "tensor_name": name} for name in ('"}\\ü', r"\x0a\xff", "x" * 255)
    ]


@pytest.fixture
def inspect(model, tmp_path):
    """Runs code under those NEURON_RT_INSPECT_ variables, and gives the spans of each file."""

    def spans_by_file(code, **variables):
        output = tmp_path / "deep/er"
        env = {f"NEURON_RT_INSPECT_{name}": value for name, value in variables.items()}
        start = 'assert nrt.nrt_init(1, b"", b"") == 0\n'
        script(start + code, model, NEURON_RT_INSPECT_OUTPUT_DIR=str(output), **env)
        files = sorted(output.glob("*_pid_*/*/*"))
        assert len({path.parent for path in files}) <= 1
        return {
            path.stem.partition("_")[0]: [
                event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] == "X"
            ]
            for path in files
        }

    return spans_by_file


THRICE = "model = load(0, 1)\nfor _ in range(3): infer(model)\n"


@pytest.mark.parametrize(
    ("mode", "ending", "profiled"),
    [
        ("", "nrt.nrt_close()", 0),
        ("1", "assert nrt.nrt_inspect_begin() == nrt.nrt_inspect_stop() == 0; infer(model)", 1),
        ("session", "", 3),
        ("session", "import os; os.fork() and os.wait()", 3),
    ],
    ids=["close", "stop", "exit", "fork"],
)
def test_an_inspection_needs_only_variables(inspect, mode, ending, profiled):
    files = inspect(THRICE + ending, ENABLE="1", DEVICE_PROFILE=mode)
    assert [event["name"] for event in files["system"]].count("nc_exec_running") == 3
    assert len({event["args"]["execution"] for event in files.get("model", [])}) == profiled


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"EVENT_FILTER_TYPE": "hardware,^cc_running"}, ["nc_exec_running"] * 3),
        ({"EVENT_FILTER_TYPE": "^software, nrt_load"}, ["nrt_load"] + ["nc_exec_running"] * 3),
        ({"EVENT_FILTER_NC": "1,3"}, ["nrt_load"]),
        ({"SYS_TRACE_MAX_EVENTS_PER_NC": "2"}, ["nrt_tensor_read", "nrt_load"]),
    ],
)
def test_variables_filter_an_inspection(inspect, variables, expected):
    other_core = "" if "EVENT_FILTER_TYPE" in variables else "load(1, 1)"
    files = inspect("assert nrt.nrt_inspect_begin() == 0\n" + THRICE + other_core, **variables)
    assert [event["name"] for event in files["system"]] == expected


def test_an_inspection_can_leave_out_the_system_trace(inspect):
    assert list(inspect(THRICE, ENABLE="1", SYSTEM_PROFILE="0", DEVICE_PROFILE="1")) == ["model"]


def test_an_inspection_on_failure_writes_only_after_one(inspect):
    assert inspect(THRICE, ON_FAIL="1") == {}
    reset = f'subprocess.run(["{VNEURON}", "reset", "--core=0"], check=True)\n'
    spans = inspect(THRICE + reset + "infer(model)", ON_FAIL="1")["system"]
    assert [e["args"]["status"] for e in spans if e["name"] == "nrt_execute"] == [0, 0, 0, 6]
    assert [event["name"] for event in spans].count("nc_exec_running") == 3


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("DEVICE_PROFILE", "2", "model or session"),
        ("EVENT_FILTER_NC", "3-1", "reversed range"),
        ("EVENT_FILTER_TYPE", "cc_running", "no event type 'cc_running'; name nc_exec_running"),
        ("SYS_TRACE_MAX_EVENTS_PER_NC", "-1", "number of events"),
    ],
)
def test_a_bad_variable_matters_only_to_an_inspection(name, value, words):
    code, env = 'print(nrt.nrt_init(1, b"", b""))', {f"NEURON_RT_INSPECT_{name}": value}
    assert script(code, **env).stdout == "0\n"
    result = script(code, NEURON_RT_INSPECT_ENABLE="1", **env)
    assert result.stdout == "2\n"
    assert re.search(f"{name} is '{value}'.*{words}", result.stderr)


def test_the_log_can_go_to_syslog(tmp_path):
    fake = tmp_path / "syslog.so"
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", fake, input=FAKE_SYSLOG)
    result = script("nrt.nrt_unload(None)", LD_PRELOAD=str(fake), NEURON_RT_LOG_LOCATION="syslog")
    assert re.fullmatch(r"<3>\d+:\d+ ERROR NRT:nrt_unload the runtime is not .*", result.stdout)
    assert result.stderr == ""
