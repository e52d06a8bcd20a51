# SPDX-License-Identifier: MIT
"""The embedded backend and the daemon under ThreadSanitizer.

The device's suite has plans and state, and libnrt's has ranks and the asynchronous API.
"""

from concurrent.futures import ThreadPoolExecutor

import pytest

import daemon as d
from support import BUILD, DEMO_MODEL, TOP, assert_suites_passed, run

pytestmark = pytest.mark.full

THREADED = BUILD / "thread"
PROGRAMS = {
    "device": "tests/device/device-suite",
    "collectives": "tests/unit/test_collectives",
    "nrt": "tests/nrt/test-nrt",
    "tool": "userspace/tools/vneuron",
    "daemon": "userspace/daemon/neuron-rtd",
}
# The suites' endless and greedy programs have every tile write the same few bytes, and
# one helper watches those to see a job run.
ON_PURPOSE = "race:elementwise_run\nrace:reduce_run\nrace:submit_and_see_running\n"


@pytest.fixture(scope="module")
def programs():
    if not (THREADED / "build.ninja").exists():
        run("meson", "setup", THREADED, TOP, "-Dtests=true", "-Db_sanitize=thread")
    run("ninja", "-C", THREADED, *PROGRAMS.values(), timeout=1800)
    return {name: THREADED / path for name, path in PROGRAMS.items()}


@pytest.fixture(autouse=True)
def reports(tmp_path, monkeypatch, private_machine):
    """In files, since a child that is killed has no status to show them by."""
    (tmp_path / "on-purpose").write_text(ON_PURPOSE)
    monkeypatch.setenv("TSAN_OPTIONS", f"log_path={tmp_path}/report die_after_fork=0")
    monkeypatch.setenv("VNEURON_THREADS", "3")
    yield
    assert "".join(file.read_text() for file in tmp_path.glob("report.*")) == ""


@pytest.mark.parametrize("suite", ["device", "nrt", "collectives"])
def test_suite(programs, suite, tmp_path):
    script = 'TSAN_OPTIONS="$TSAN_OPTIONS suppressions=$1" exec "$0"'
    result = run("sh", "-c", script, programs[suite], tmp_path / "on-purpose", timeout=1800)
    assert_suites_passed(result.stdout)


def test_a_models_tiles_and_steps_are_ordered(programs):
    options = ["--dim", "batch=8", "--runs", 40, "--in-flight", 4]
    assert "runs: 40," in run(programs["tool"], "bench", DEMO_MODEL, *options).stdout


def test_the_daemon_under_clients_that_load_post_and_unload(programs, folder, vneff):
    def use(_):
        model = client.load(vneff, model_params=d.with_limits())
        for _ in range(20):
            d.assert_works(client, model)
            cookie = d.post(client, model).cookie
            assert d.outputs(client.call("infer_wait", cookie=cookie))["double"] == d.DOUBLE
        d.post(client, model)
        d.holdings(client)
        client.call("stop", h_nn=model)
        client.call("unload", h_nn=model)

    with d.serving("-g", d.ADDRESS, tool=programs["daemon"]) as client:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(use, range(16)))
        assert d.holdings(client)[1:] == (0, 0)
