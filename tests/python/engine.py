# SPDX-License-Identifier: MIT
"""Debian's Podman, with a store of its own."""

import pytest

from roots import bootstrap
from support import need_packages, run

# These also work inside another container.
ENGINE = """
[containers]
netns = "host"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
tmp_dir = "{folder}/tmp"
"""
STORAGE = '[storage]\ndriver = "vfs"\ngraphroot = "{folder}/store"\nrunroot = "{folder}/run"\n'


@pytest.fixture
def podman(tmp_path_factory, monkeypatch):
    need_packages("podman", "runc")
    folder = tmp_path_factory.mktemp("p")
    for name, text in (("CONTAINERS_CONF", ENGINE), ("CONTAINERS_STORAGE_CONF", STORAGE)):
        (folder / name).write_text(text.format(folder=folder))
        monkeypatch.setenv(name, str(folder / name))
    monkeypatch.setenv("BUILDAH_LAYERS", "false")
    # With the base image at hand, no registry is asked.
    run("sh", "-c", 'tar -C "$0" -c . | podman import - debian:12-slim', bootstrap("container"))
    yield
    run("podman", "rmi", "--all", "--force")
