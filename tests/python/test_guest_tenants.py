# SPDX-License-Identifier: MIT
"""Containers and Slurm jobs, each confined to its devices, in one boot of an installed system."""

import json
import re
import shutil
from pathlib import Path

import pytest

from clusters import assert_each_core_is_right
from pages import blocks
from roots import Root
from support import PLAIN
from tools import boxed_rows

pytestmark = pytest.mark.full

ENGINES = """apparmor busybox-static crun docker.io fuse-overlayfs iproute2 podman runc slurmctld
    slurmd uidmap"""


def write_pages(share):
    variable = blocks("containers.md", heading="AWS_NEURON_VISIBLE_DEVICES")
    pages = {
        "cdi": blocks("containers.md", heading="CDI")[0],
        "podman-variable": variable[0],
        "docker-variable": variable[1],
        "daemon.json": blocks("containers.md", "json")[0],
        "plain": blocks("containers.md", heading="A plain device")[0],
        "slurm": blocks("slurm.md", heading="Setting up a node")[0],
    }
    for name, text in pages.items():
        (share / f"page-{name}").write_text(text)


def install(root, debs):
    for deb in debs:
        root.put(deb, "debs")
    root.install(*ENGINES.split(), *(f"/debs/{deb.name}" for deb in debs))
    root.sh("""
        echo options vneuron profile=inf2.24xlarge exec_timeout=1800 >/etc/modprobe.d/vneuron.conf
        useradd --create-home --groups render insider
        systemctl disable docker containerd slurmctld slurmd
    """)


def boot(root, share, demo_data):
    for file in (PLAIN / "tests/nrt/each_core", *demo_data.glob("one.*")):
        shutil.copy(file, share)
    write_pages(share)
    return root.boot(Path(__file__).with_name("tenant_steps.sh").read_text(), share)


@pytest.fixture(scope="module")
def booted(debs, demo_data, tmp_path_factory):
    with Root("server", tmp_path_factory.mktemp("tenants") / "root") as root:
        install(root, debs)
        return boot(root, tmp_path_factory.mktemp("share"), demo_data)


def in_tables(booted, step):
    """The devices in all the tables that neuron-ls printed."""
    numbers = (row["NEURON DEVICE"] for row in boxed_rows(booted.output(step)))
    return [int(number) for number in numbers if number.isdigit()]


def in_json(booted, step):
    booted.output(step)
    listing = re.search(r"^\[.*", booted.outcome(step)[1], re.S | re.M)[0]
    return {device["neuron_device"]: device["neuroncore_ids"] for device in json.loads(listing)}


def test_the_pages_commands(booted):
    assert in_tables(booted, "cdi") == [0, *range(6)]
    assert in_tables(booted, "podman-variable") == [1, 4]
    assert in_tables(booted, "docker-variable") == [0, 1, 2, 5]
    assert in_tables(booted, "plain") == [0, 0]


def test_two_containers_infer_at_once_and_are_kept_apart(booted, demo_data):
    booted.output("both")
    assert in_json(booted, "first-sees") == {0: [0, 1]}
    assert in_json(booted, "second-sees") == {2: [0, 1]}
    booted.output("own-opens")
    for name in ("first", "second"):
        assert "Operation not permitted" in booted.complaint(f"{name}-opens")
        assert_each_core_is_right(booted.folder / name, 2, demo_data)


def test_the_host_sees_both(booted):
    processes = json.loads(booted.output("status"))["processes"]
    assert {process["device"]: process["cores"] for process in processes} == {0: [0, 1], 2: [4, 5]}
    assert all("each_core" in process["command"] for process in processes)
    assert len({process["pid"] for process in processes} - {None}) == 2


def test_devices_with_a_gap_are_cores_in_a_row(booted, demo_data):
    booted.output("gap")
    assert_each_core_is_right(booted.folder / "gap", 4, demo_data)
    assert list(in_json(booted, "all")) == list(range(6))


def test_no_device_and_an_absent_one_are_called_that(booted):
    assert "this container was given no Neuron device" in booted.complaint("none")
    assert "'6' names a device that is not there" in booted.complaint("absent")


def test_the_rest_of_a_containers_configuration_is_kept(booted):
    assert booted.output("unlimited") == 'unlimited\n"\\u0000 18446744073709551615 /dev/neuron3\n'


def test_a_user_in_the_group_render_needs_no_root(booted):
    assert in_json(booted, "rootless") == {5: [0, 1]}


def test_a_job_has_only_its_devices_and_counts_their_cores_from_0(booted, demo_data):
    booted.output("slurm"), booted.output("neighbour"), booted.output("job")
    assert booted.output("job-cores").split() == ["0,1,2,3", "1,2"]
    _, opened, refused = booted.outcome("job-opens")
    assert opened.split() == ["/dev/neuron1", "/dev/neuron2"]
    assert booted.outcome("job-opens-drm")[1].split() == ["/dev/accel/accel1", "/dev/accel/accel2"]
    assert booted.output("job-of-0.1").split() == ["2", "0,1,2,3"]
    assert refused.count("Operation not permitted") == 4
    assert_each_core_is_right(booted.folder / "neighbour", 2, demo_data)
    assert_each_core_is_right(booted.folder / "job", 4, demo_data)
    assert "job was not given the device" in booted.complaint("job-without")
