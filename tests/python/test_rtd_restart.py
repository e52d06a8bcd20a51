# SPDX-License-Identifier: MIT
"""What one run of neuron-rtd gave out means nothing to another."""

import signal
from contextlib import ExitStack
from types import SimpleNamespace

import grpc
import pytest

import daemon as d
from daemon import ADDRESS, assert_refused, assert_works
from rtd import Client, Daemon, shared
from support import PREFIX

pytestmark = pytest.mark.usefixtures("folder")

RESTARTED = "the daemon may have restarted"


def take_one_of_each(client, vneff, stack):
    session = stack.enter_context(client.session())
    group = client.must("create_eg", nc_count=1).h_eg
    model = client.load(vneff)
    cookie, (name, _) = d.post(client, model).cookie, client.share(12)
    assert max(group.id, model.id) < 2**31 and max(session, cookie) < 2**53
    return SimpleNamespace(session=session, group=group, model=model, cookie=cookie, name=name)


def assert_mean_nothing(client, vneff, stale, own):
    for response in [
        d.infer(client, stale.model),
        *(client.call(method, h_nn=stale.model) for method in ("start", "stop", "unload")),
        *(client.call(method, h_eg=stale.group) for method in ("random_seed", "destroy_eg")),
        *(client.call(method, cookie=stale.cookie) for method in ("infer_wait", "infer_poll")),
        client.call("infer_check_completion", cookie=[stale.cookie]),
        client.try_load(vneff, h_eg=stale.group),
        client.try_load(vneff, session_id=stale.session),
        client.call("create_eg", nc_count=1, session_id=stale.session),
        client.call("shm_map", path="/any", session_id=stale.session),
        client.call("shm_unmap", path=stale.name),
    ]:
        assert_refused(response, d.INVALID_HANDLE, RESTARTED)
    response = client.call("infer", h_nn=own.model, ifmap=[shared("x", stale.name)])
    assert_refused(response, d.BAD_INPUT, RESTARTED)
    assert not client.call("List", id=stale.model.id).models
    assert_works(client, own.model)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_a_channel_that_reconnects_reaches_nothing_of_the_next_runs(vneff, ending):
    earlier = []
    with Client(PREFIX, ADDRESS) as survivor:
        for _ in range(3):
            with Daemon(d.RTD, "-g", ADDRESS) as daemon:
                with Client(PREFIX, ADDRESS) as newcomer, ExitStack() as stack:
                    own = take_one_of_each(newcomer, vneff, stack)
                    grpc.channel_ready_future(survivor.channel).result(60)
                    for stale in earlier:
                        assert_mean_nothing(survivor, vneff, stale, own)
                    assert_works(survivor, own.model)
                    earlier.append(own)
                daemon.send_signal(ending)
                daemon.wait(60)


def test_two_daemons_do_not_know_each_others_ids(vneff):
    with (
        d.serving("-g", "unix:first", "-t", "0000:00:1c.0") as first,
        d.serving("-g", "unix:second", "-t", "0000:00:1d.0") as second,
        ExitStack() as stack,
    ):
        foreign, own = (take_one_of_each(client, vneff, stack) for client in (first, second))
        assert_mean_nothing(second, vneff, foreign, own)
