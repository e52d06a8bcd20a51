# SPDX-License-Identifier: MIT
"""neuron-rtd, when a path that a client names lies on a hung mount. These need root."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

import daemon as d
from daemon import assert_refused, assert_works, start_load
from rtd import Daemon, checked, shared_object
from support import eventually

pytestmark = pytest.mark.usefixtures("folder")

LANE = 32


class Site:
    """A mount namespace with the file systems of stalling_fs.py, a daemon and a client."""

    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        script = Path(__file__).with_name("stalling_fs.py")
        command = ["unshare", "--mount", sys.executable, script, folder, folder / "model"]
        self.fs = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(self.fs.kill)
        self.await_lines("mounted")
        self.inside = ["nsenter", f"--target={self.fs.pid}", "--mount", f"--wd={Path.cwd()}"]
        self.daemon = stack.enter_context(Daemon(*self.inside, d.RTD, "-g", f"unix:{folder}/sock"))
        self.client = self.connect(0)

    def connect(self, uid):
        return self.stack.enter_context(d.as_user(self.folder / "sock", uid, wrapper=self.inside))

    def await_lines(self, *lines):
        assert sorted(self.fs.stdout.readline().strip() for _ in lines) == sorted(lines)

    def load(self, name):
        return start_load(self.client, self.folder / name)

    def map(self, name):
        request = self.client.request("shm_map", path_hugetlb={"path": f"{self.folder}/{name}"})
        return self.client.stub("shm_map").future(request, timeout=120)


@pytest.fixture
def site(public, vneff):
    (public / "model").write_bytes(vneff)
    with ExitStack() as stack:
        site = Site(public, stack)
        # First of all, since it frees whatever is stuck.
        stack.callback(site.fs.kill)
        yield site


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def openers(daemon):
    (parent,) = children(daemon.pid)
    return children(parent)


def health(client):
    return HealthStub(client.channel).Check(HealthCheckRequest(), timeout=30).status


def test_a_hung_mount_fails_its_own_calls_and_no_others(site, vneff):
    client, stalls = site.client, ["lookup", "getattr", "open", "statfs", "read"]
    model = client.load(vneff)
    other = site.connect(60001)
    calls = [start_load(other, site.folder / "dead/model"), site.map("dead/tensor")]
    assert health(client) == HealthCheckResponse.SERVING
    calls += [site.load(f"stalling/{request}") for request in stalls]
    site.await_lines(*stalls)
    calls.append(site.map("stalling/open"))
    site.await_lines("open")

    assert health(client) == HealthCheckResponse.SERVING
    assert_works(client, model)
    assert_works(client, checked(site.load("stalling/sound").result()).h_nn)
    assert d.holdings(client)[:2] == (2, 2)

    # Even when all of this user's openers of models are stuck for good.
    calls += [site.load("stalling/read") for _ in range(LANE + 8)]
    eventually(lambda: len(openers(site.daemon)) >= LANE)
    client.share(12)
    assert_works(other, checked(start_load(other, site.folder / "model").result()).h_nn)

    for call in calls:
        assert_refused(call.result(), d.TIMEOUT, "look for a hung mount")
    assert len(openers(site.daemon)) <= LANE + 1
    site.fs.kill()
    eventually(lambda: not openers(site.daemon))
    assert_works(client, checked(site.load("model").result()).h_nn)


def test_a_file_that_hangs_only_when_it_is_closed_holds_up_nothing(site):
    assert_works(site.client, checked(site.load("stalling/flush").result()).h_nn)
    assert_refused(site.map("stalling/flush").result(), d.INVALID, "not on a hugetlbfs")
    site.await_lines("flush", "flush")
    assert health(site.client) == HealthCheckResponse.SERVING


def test_a_file_that_cannot_be_read_says_so(site):
    assert_refused(site.load("stalling/failing").result(), d.INVALID, "cannot be read to its end")


def test_a_link_in_shared_memory_is_not_followed_to_a_hung_mount(site):
    link = Path(f"/dev/shm/{site.folder.name}")
    link.symlink_to(site.folder / "dead/tensor")
    site.stack.callback(link.unlink)
    assert_refused(site.client.call("shm_map", path=f"/{link.name}"), d.INVALID, "is no file")


def test_a_cancelled_call_leaves_no_process(site):
    call = site.load("dead/model")
    eventually(lambda: openers(site.daemon))
    call.cancel()
    eventually(lambda: not openers(site.daemon))


@pytest.mark.parametrize(
    ("ending", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)], ids=["term", "kill"]
)
def test_the_daemon_ends_and_frees_its_cores_whatever_is_stuck(site, vneff, ending, status):
    call = site.load("stalling/read")
    site.await_lines("read")
    site.daemon.send_signal(ending)
    site.daemon.communicate(timeout=30)
    assert site.daemon.returncode == status
    assert call.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.OK)
    with d.serving("-g", site.daemon.address) as successor:
        assert_works(successor, successor.load(vneff))


def test_more_objects_than_openers_map_at_once_and_a_name_only_once(client):
    with ExitStack() as stack:
        names = [stack.enter_context(shared_object(12))[0] for _ in range(2 * LANE)]
        stub = client.stub("shm_map")
        calls = [stub.future(client.request("shm_map", path=name)) for name in names * 2]
        codes = sorted(call.result().status.code for call in calls)
    assert codes == [d.OK] * len(names) + [d.INVALID] * len(names)


def test_a_daemon_that_has_lost_its_openers_asks_for_a_restart(client):
    (parent,) = children(client.daemon.pid)
    os.kill(parent, signal.SIGKILL)
    eventually(lambda: "zombie" in Path(f"/proc/{parent}/status").read_text())
    assert_refused(client.call("shm_map", path="/any"), d.FAIL, "restart the daemon")
    assert health(client) == HealthCheckResponse.NOT_SERVING


@pytest.mark.system
def test_the_openers_keep_no_capability_that_the_daemon_drops():
    Path("neuron-rtd.config").write_text('{"drop_all_capabilities": true}')
    with d.serving("-g", d.ADDRESS) as client:
        client.share(12)
        (parent,) = children(client.daemon.pid)
        assert "CapPrm:\t0000000000000000" in Path(f"/proc/{parent}/status").read_text()
