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


def test_the_log_can_go_to_syslog(tmp_path):
    fake = tmp_path / "syslog.so"
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", fake, input=FAKE_SYSLOG)
    result = script("nrt.nrt_unload(None)", LD_PRELOAD=str(fake), NEURON_RT_LOG_LOCATION="syslog")
    assert re.fullmatch(r"<3>\d+:\d+ ERROR NRT:nrt_unload the runtime is not .*", result.stdout)
    assert result.stderr == ""
