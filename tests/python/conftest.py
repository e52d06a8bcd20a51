# SPDX-License-Identifier: MIT
import os
import signal
import sys

import pytest

from linked import link_package
from support import DEMO_MODEL, TOP, VNEURON, run

pytest.register_assert_rewrite("command", "graphs", "record", "tools")
pytest_plugins = ["clusters", "daemon", "demo", "engine", "quick", "releases"]
# Or gRPC would stop its threads around every command that a test starts.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
# Before any test imports ONNX Runtime, which would otherwise call its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# A shell's background jobs ignore SIGINT, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def private_machine(tmp_path, monkeypatch):
    """Each test gets an embedded machine of its own, whatever this host has loaded or set."""
    for name in list(os.environ):
        if name.startswith(("VNEURON_", "NEURON_")) and name != "VNEURON_CACHE":
            monkeypatch.delenv(name)
    monkeypatch.setenv("VNEURON_BACKEND", "embedded")
    monkeypatch.setenv("VNEURON_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("VNEURON_STATE_DIR", str(tmp_path / "state"))


@pytest.fixture(autouse=True)
def distinct_sanitizer_status(monkeypatch):
    """Left at 1, a sanitizer's exit status would pass for the refusal that a test expects."""
    monkeypatch.setenv("ASAN_OPTIONS", "exitcode=99:allocator_may_return_null=1")
    monkeypatch.setenv("UBSAN_OPTIONS", "exitcode=99:print_stacktrace=1")


@pytest.fixture
def fleet(tmp_path, monkeypatch, private_machine):
    """Four devices of four cores, and a working folder with a model.vneff to keep them busy."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VNEURON_PROFILE", "inf1.6xlarge")
    run(VNEURON, "compile", DEMO_MODEL, "-o", "model.vneff", "--dim", "batch=64")


@pytest.fixture
def package(tmp_path):
    """The environment for Python's package from its sources, with a cache of its own."""
    return link_package(tmp_path / "site") | {"VNEURON_CACHE": str(tmp_path / "cache")}


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    return run(TOP / "scripts/wheel", tmp_path_factory.mktemp("wheel")).stdout.strip()


@pytest.fixture(scope="session")
def site(tmp_path_factory, pytestconfig, request):
    """A folder outside the checkout, into which pip has installed the wheel."""
    folder = tmp_path_factory.mktemp("site")
    if pytestconfig.getoption("quick"):
        # A wheel is a third build, with a toolchain to download.
        link_package(folder)
        return folder
    wheel = request.getfixturevalue("wheel")
    run(
        sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", folder, wheel
    )
    return folder
