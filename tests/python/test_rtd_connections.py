# SPDX-License-Identifier: MIT
"""Who gets a seat in a full neuron-rtd, and what neuron-cli says to those who get no answer."""

import os
import resource
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import grpc
import numpy as np
import pytest

import command
import daemon as d
from daemon import ADDRESS, assert_works
from rtd import Client, Daemon
from support import PREFIX, eventually, run

pytestmark = pytest.mark.usefixtures("folder")

SEATS, FULL = 1024, "the daemon is full, with 1024 connections"
MAGIC = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
SETTINGS, SETTINGS_ACK = (bytes([0, 0, 0, 4, flags, 0, 0, 0, 0]) for flags in (0, 1))
PING, PING_ACK = (bytes([0, 0, 8, 6, flags, 0, 0, 0, 0]) + bytes(8) for flags in (0, 1))


@pytest.fixture
def stack():
    with ExitStack() as stack:
        # The usual soft limit is 1024.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        yield stack


def connect(stack, address):
    """Returns once the daemon has accepted it."""
    host, _, place = address.partition(":")
    connection = stack.enter_context(
        socket.socket(socket.AF_UNIX if host == "unix" else socket.AF_INET)
    )
    connection.settimeout(60)
    connection.connect(place if host == "unix" else (host, int(place)))
    connection.recv(1)
    return connection


def establish(stack, address):
    connection, received = connect(stack, address), b""
    connection.sendall(MAGIC + SETTINGS + SETTINGS_ACK + PING)
    while PING_ACK not in received:
        more = connection.recv(4096)
        assert more
        received += more
    return connection


@pytest.mark.parametrize(
    "opening",
    [b"", MAGIC[:9], MAGIC, MAGIC + SETTINGS],
    ids=["nothing", "half", "magic", "preface"],
)
def test_silent_connections_give_way_and_idle_clients_do_not(client, vneff, stack, opening):
    model = client.load(vneff)
    # It would go with its connection.
    cookie = d.post(client, model).cookie
    idle = establish(stack, ADDRESS)
    with Client(PREFIX, ADDRESS) as listener, listener.session() as session:
        for _ in range(SEATS + 100):
            connect(stack, ADDRESS).sendall(opening)
        assert "Found 1 NCG's" in run(d.CLI, "list-ncg").stdout
        with Client(PREFIX, ADDRESS) as newcomer:
            assert_works(newcomer, model)
        client.must("create_eg", nc_count=1, session_id=session)
    client.must("infer_wait", cookie=cookie)
    idle.sendall(PING)
    assert idle.recv(4096) == PING_ACK


@pytest.mark.parametrize("address", [ADDRESS, "0"], ids=["unix", "tcp"])
def test_a_full_daemon_says_so(vneff, stack, address):
    Path("m.vneff").write_bytes(vneff)
    with d.serving("-g", address) as client, ExitStack() as others:
        model, address = client.load(vneff), client.daemon.address
        for _ in range(SEATS - 1):
            establish(others, address)
        for line in (["list-ncg"], ["load", "m.vneff"]):
            command.refused(*line, "-a", address, says=FULL, tool=d.CLI)
        with Client(PREFIX, address) as late:
            with pytest.raises(grpc.RpcError, match=f"(?s)UNAVAILABLE.*{FULL}"):
                late.stub("list_egs")(late.request("list_egs"), timeout=20)
            assert_works(client, model)
            others.close()
            eventually(lambda: not run(d.CLI, "list-ncg", "-a", address, check=False).returncode)
            assert_works(late, model)
    assert client.daemon.log.count("are turned away") == 1


def sleeps_with_a_socket(pid):
    with suppress(FileNotFoundError):
        has_one = any("socket:" in os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir())
        return has_one and "(sleeping)" in Path(f"/proc/{pid}/status").read_text()
    return False


def test_a_client_that_is_swept_away_by_a_flood_is_told_so(client, stack):
    client.daemon.send_signal(signal.SIGSTOP)
    try:
        cli = subprocess.Popen(
            [d.CLI, "list-ncg"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        eventually(lambda: sleeps_with_a_socket(cli.pid))
        for _ in range(SEATS + 100):
            stack.enter_context(socket.socket(socket.AF_UNIX)).connect("rtd.sock")
    finally:
        client.daemon.send_signal(signal.SIGCONT)
    assert f"was closed: {FULL}" in cli.communicate(timeout=60)[1].decode()


def test_silent_connections_cannot_take_every_descriptor(vneff, stack):
    with Daemon("prlimit", "--nofile=256", d.RTD, "-g", ADDRESS), ExitStack() as silent:
        for _ in range(300):
            connect(silent, ADDRESS)
        with Client(PREFIX, ADDRESS) as client:
            client.share(12)
            assert_works(client, client.load(vneff))


@pytest.mark.slow
def test_neuron_cli_gives_up_on_a_stopped_daemon_and_not_on_a_long_call(vneff):
    np.save("x.npy", np.frombuffer(d.X, np.float32))
    with (
        d.serving("-g", ADDRESS, "-t", "0000:00:1c.0") as busy,
        Daemon(d.RTD, "-g", "unix:stopped", "-t", "0000:00:1d.0") as stopped,
    ):
        model = busy.load(vneff, model_params=d.with_limits())
        d.slow_down(milliseconds=13_000)
        with subprocess.Popen([d.CLI, "infer", str(model.id), "-i", "x.npy"]) as patient:
            stopped.send_signal(signal.SIGSTOP)
            try:
                result = run(d.CLI, "list-ncg", "-a", "unix:stopped", check=False, timeout=60)
            finally:
                stopped.send_signal(signal.SIGCONT)
        assert (patient.returncode, result.returncode) == (0, 1)
        assert "has not answered for 12 s; if it is stopped" in result.stderr
