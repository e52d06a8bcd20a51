# SPDX-License-Identifier: MIT
"""What goes wrong in a job, on one node and between several."""

import contextlib
import json
import os
import random
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from jobs import (
    BRIEF,
    ENDLESS,
    NCCOM,
    assert_pass,
    await_memory,
    complaint,
    free_port,
    job,  # noqa: F401
    kill_rank,
    pid_of,
)
from support import PREFIX, VNEURON, eventually, need_packages, only_full, run

# ruff: noqa: F811


def connected(port):
    def attempt():
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port))

    return eventually(attempt)


def assert_nothing_is_held(job):
    assert all(not device["neuron_processes"] for device in devices())
    socket.create_server(("127.0.0.1", job.port)).close()


def devices():
    return json.loads(run(PREFIX / "bin/neuron-ls", "--json-output").stdout)


@pytest.mark.parametrize("victim", [0, 2])
def test_a_killed_rank_is_named_on_all_others(job, victim):
    # So that it cannot be the timeout which ends them.
    ranks = [job.start(i, 4, *ENDLESS, NEURON_RT_EXEC_TIMEOUT="1000") for i in range(4)]
    await_memory(ranks)
    kill_rank(ranks[victim])
    for rank in ranks:
        errors = complaint(rank)
        assert rank is ranks[victim] or f": rank {victim} " in errors, errors
    assert_nothing_is_held(job)


@pytest.mark.parametrize("count", [10, only_full(500)])
def test_random_kills_leave_nobody_waiting(job, count):
    choose = random.Random(count)
    for _ in range(count):
        size = choose.randint(2, 6)
        words = ["-b", "1", "-e", "1"] if choose.random() < 0.5 else ["-b", "3M", "-e", "3M"]
        words += ["-w", "10000000", choose.choice(["allr", "allg", "alltoall", "sendrecv"])]
        settings = {"tool": NCCOM, "NEURON_RT_EXEC_TIMEOUT": "1000"}
        ranks = [job.start(i, size, *words, **settings) for i in range(size)]
        await_memory(ranks[:1])
        time.sleep(choose.choice([0, choose.random() / 20]))
        victim = choose.randrange(size)
        kill_rank(ranks[victim])
        for rank in ranks:
            errors = complaint(rank)
            assert rank is ranks[victim] or f": rank {victim} " in errors, errors
        assert_nothing_is_held(job)


@pytest.mark.parametrize("victim", [0, 1])
def test_a_stopped_rank_is_named_at_the_timeout(job, victim):
    ranks = [job.start(i, 3, *ENDLESS, NEURON_RT_EXEC_TIMEOUT="2") for i in range(3)]
    eventually(lambda: "started" in monitor_report())
    pid = kill_rank(ranks[victim], signal.SIGSTOP)
    for rank in set(ranks) - {ranks[victim]}:
        errors = complaint(rank)
        assert f"for 2 s, rank {victim} (process {pid} on " in errors, errors
        assert "all-reduce (sum) of 25600 float32 among 3 ranks" in errors


def monitor_report():
    Path(os.environ["VNEURON_CONFIG_DIR"], "fast.json").write_text(
        '{"period": "0.1s", "neuron_runtimes": [{"tag_filter": ".*",'
        ' "metrics": [{"type": "execution_stats"}]}]}'
    )
    command = [PREFIX / "bin/neuron-monitor", "-c", f"{os.environ['VNEURON_CONFIG_DIR']}/fast.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as monitor:
        line = monitor.stdout.readline()
        monitor.terminate()
    return line


def test_ranks_that_disagree_say_how(job):
    ranks = [job.start(0, 2, *BRIEF), job.start(1, 2, *BRIEF, "-d", "int32")]
    for errors in map(complaint, ranks):
        assert "disagree" in errors and "25600 float32" in errors and "25600 int32" in errors


def test_those_who_have_not_joined_are_named(job):
    ranks = [job.start(i, 6, *BRIEF, VNEURON_JOIN_TIMEOUT="600" if i else "3") for i in (2, 0)]
    lines = complaint(ranks[1]).splitlines()
    assert len(lines) >= 4
    assert "waited 3 s" in lines[-2] and "it lacks ranks 1, 3-5" in lines[-2]
    assert "it lacks ranks 1, 3-5" in complaint(ranks[0])


def test_rank_0_needs_descriptors_only_for_those_who_call(job):
    limited = ("sh", "-c", 'ulimit -n 40; exec "$@"', "sh")
    assert_pass([job.start(rank, 2, *BRIEF, within=limited) for rank in range(2)])


def test_a_missing_root_is_named(job):
    errors = complaint(job.start(1, 2, *BRIEF, VNEURON_JOIN_TIMEOUT="1"))
    assert f"127.0.0.1:{job.port}: rank 0 cannot be reached (Connection refused)" in errors


@pytest.mark.parametrize(
    "address", ["", "localhost", "61239", "localhost:0", "a b:1", "[::1]:65536"]
)
def test_what_is_no_address_is_refused(job, address):
    errors = complaint(job.start(1, 2, *BRIEF, NEURON_RT_ROOT_COMM_ID=address))
    assert "NEURON_RT_ROOT_COMM_ID is" in errors and "HOST:PORT" in errors


def test_rank_0_must_have_its_address(job):
    errors = complaint(job.start(0, 2, *BRIEF, NEURON_RT_ROOT_COMM_ID="192.0.2.1:61239"))
    assert "does not have the address 192.0.2.1:61239" in errors


def test_another_program_on_the_port_is_told_apart(job):
    with socket.create_server(("127.0.0.1", job.port)) as server:
        rank = job.start(1, 2, *BRIEF)
        with server.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n")
            assert "is no rank 0 of this version" in complaint(rank)
        assert f"127.0.0.1:{job.port} is in use" in complaint(job.start(0, 2, *BRIEF))


def test_the_rendezvous_survives_all_who_do_not_belong(job):
    job_7 = {"VNEURON_JOB": "7"}
    ranks = [job.start(i, 3, *BRIEF, **job_7) for i in (0, 1)]
    with contextlib.ExitStack() as cleanup:
        hello = b"vneuron-rank-1\n\0"
        for bytes_ in (b"", b"GET /", hello, hello + b"\xff" * 9000, hello + b"\1" * 496) * 20:
            cleanup.enter_context(connected(job.port)).sendall(bytes_)
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", job.port))

        assert "another rank 0 has joined" in complaint(job.start(0, 3, *BRIEF, **job_7))
        assert "a world of 3, and rank 2 one of 4" in complaint(job.start(2, 4, *BRIEF))
        stale = job.start(2, 3, *BRIEF, VNEURON_JOB="6", VNEURON_JOIN_TIMEOUT="1")
        assert "of the job '7', and this one of '6'" in complaint(stale)
        assert "another rank 1 has joined" in complaint(job.start(1, 3, *BRIEF, **job_7))
        assert_pass([*ranks, job.start(2, 3, *BRIEF, **job_7)])


STRANGER = """
import os, socket, sys
os.setuid(54321)
os.ftruncate(memory := os.memfd_create("forged"), int(sys.argv[2]))
with socket.socket(socket.AF_UNIX) as caller:
    caller.connect("\\0" + sys.argv[1])
    socket.send_fds(caller, [b"x"], [memory])
"""


@pytest.mark.system
def test_a_rank_takes_no_memory_from_another_user(job):
    def doors():
        held = run("ls", "-l", f"/proc/{pid}/fd", check=False).stdout
        rows = (row.split() for row in Path("/proc/net/unix").read_text().splitlines())
        return [row[7][1:] for row in rows if len(row) > 7 and f"socket:[{row[6]}]" in held]

    def size_of_memory(launcher):
        maps = Path(f"/proc/{pid_of(launcher)}/maps").read_text()
        start, end = re.search(r"(?m)^(\w+)-(\w+) .*vneuron-collectives", maps).groups()
        return int(end, 16) - int(start, 16)

    earlier = [job.start(rank, 2, *ENDLESS) for rank in range(2)]
    await_memory(earlier)
    size = size_of_memory(earlier[0])
    kill_rank(earlier[1])
    complaint(earlier[0])

    waiting = job.start(1, 2, *BRIEF, NEURON_RT_EXEC_TIMEOUT="10")
    pid = pid_of(waiting)
    (door,) = eventually(doors)
    run(sys.executable, "-c", STRANGER, door, size)
    assert_pass([job.start(0, 2, *BRIEF, NEURON_RT_EXEC_TIMEOUT="10"), waiting])


def test_one_node_loads_no_libfabric_and_names_no_memory(job):
    ranks = [job.start(i, 2, *ENDLESS, tool=NCCOM) for i in range(2)]
    await_memory(ranks)
    maps = Path(f"/proc/{kill_rank(ranks[1], signal.SIGSTOP)}/maps").read_text()
    assert "/memfd:vneuron-collectives" in maps and "libfabric" not in maps


@pytest.fixture
def nodes(job):
    """Two network namespaces, joined by veth. It gives a function that starts a rank in one."""
    need_packages("iproute2", "libfabric1")
    holders = []
    for _ in range(2):
        command = ["unshare", "--net", "sh", "-c", "ip link set lo up && echo && read x"]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        holders.append(job.cleanup.enter_context(holder))
        holder.stdout.readline()
    enter = [("nsenter", f"--net=/proc/{holder.pid}/ns/net") for holder in holders]
    run(*enter[0], *shlex.split("ip link add eth0 type veth peer eth0 netns"), holders[1].pid)
    for number, within in enumerate(enter):
        run(*within, *f"ip address add 192.0.2.{number + 1}/24 dev eth0".split())
        run(*within, *shlex.split("ip link set eth0 up"))

    def start(node, rank, size, *words, **settings):
        # As AWS's launch scripts have it.
        settings = {"NEURON_RT_ROOT_COMM_ID": "192.0.2.1:61239", "FI_PROVIDER": "efa"} | settings
        return job.start(rank, size, *words, within=enter[node], tool=NCCOM, **settings)

    start.enter = enter
    return start


@pytest.mark.system
@pytest.mark.parametrize("operation", ["allr", "allg", "redsct", "alltoall", "sendrecv"])
def test_two_nodes_get_right_answers(nodes, operation):
    words = f"-b 20 -e 5M -f 64 -n 2 -w 0 -d bf16 --check {operation}".split()
    assert_pass([nodes(rank % 2, rank, 5, *words) for rank in range(5)])


@pytest.fixture
def running(nodes):
    def start(timeout):
        ranks = [nodes(i // 2, i, 4, *ENDLESS, NEURON_RT_EXEC_TIMEOUT=timeout) for i in range(4)]
        eventually(lambda: monitor_report().count("between_nodes") == 4)
        return ranks

    return start


@pytest.mark.system
@pytest.mark.parametrize(("victim", "number"), [(0, signal.SIGKILL), (3, signal.SIGINT)])
def test_a_rank_that_ends_is_named_on_other_nodes(running, victim, number):
    ranks = running("1000")
    pid = kill_rank(ranks[victim], number)
    for rank in set(ranks) - {ranks[victim]}:
        assert f"rank {victim} (process {pid} on " in complaint(rank)


@pytest.mark.system
def test_a_cut_link_fails_every_rank(running):
    ranks = running("1000")
    assert len(run(VNEURON, "fault", "add", "link").stdout.split()) == 16
    for errors in map(complaint, ranks):
        assert "an injected fault has cut the link of its node" in errors
    assert "faults so far: link 1" in run(VNEURON, "fault", "list").stdout


@pytest.mark.system
def test_a_network_that_falls_silent_is_named_at_the_timeout(running, nodes):
    ranks = running("2")
    run(*nodes.enter[1], *shlex.split("ip link set eth0 down"))
    for errors in map(complaint, ranks):
        assert "suspected hang: for 2 s, rank" in errors


@pytest.mark.system
def test_an_address_with_no_route_is_refused(nodes):
    rank = nodes(1, 1, 2, *BRIEF, NEURON_RT_ROOT_COMM_ID=f"198.51.100.1:{free_port()}")
    assert "no route to 198.51.100.1" in complaint(rank)
