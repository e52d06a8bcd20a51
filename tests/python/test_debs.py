# SPDX-License-Identifier: MIT
"""The debs, from a signed repository into clean systems, and one of those booted."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from demo import BUILD_CLASSIFY, RUN_DEMO, assert_demo_is_right
from pages import blocks
from releases import INSTALL, NEXT, traces_in, web_server
from roots import Root
from support import VERSION, need_packages, run
from tools import findings

pytestmark = pytest.mark.full

ADD_SOURCE, INSTALL_PACKAGES = blocks("install.md", heading="Packages")
ADD_REPOSITORY = f"""
    url=$1
    {ADD_SOURCE}
    printf 'Package: *neuron*\\nPin: version %s\\nPin-Priority: 1001\\n' "$2" \\
        >/etc/apt/preferences.d/vneuron
"""
PURGE = "apt-get purge -y 'libvneuron*' 'vneuron-*' python3-vneuron"
# Enough images for their tensor to pass the usual limit of 8 MiB.
REPEATS = 54


@pytest.fixture(scope="module")
def url(apt_repository):
    with web_server(apt_repository) as address:
        yield address


@pytest.fixture
def container(url, tmp_path):
    with Root("container", tmp_path / "root") as root:
        root.sh(ADD_REPOSITORY, url, VERSION)
        yield root


def test_lintian_finds_no_error(debs):
    need_packages("lintian")
    run("lintian", "--fail-on", "error", *debs)


def test_userspace_works_without_the_module_and_purges_whole(container, demo_data):
    container.put(demo_data, "home")
    container.install("vneuron-tools")
    assert not (container / "usr/sbin/dkms").exists()
    assert "on the embedded backend" in container.sh("vneuron doctor").stdout
    container.sh(f"cd /home/demo && {RUN_DEMO}")
    assert_demo_is_right(container / "home/demo/y.npy", demo_data)

    container.install("python3-vneuron", "aws-neuronx-runtime-lib", "gcc", "libc6-dev", "pkgconf")
    python = (
        "import numpy as n, vneuron; n.save('y', vneuron.Model('fashion.onnx')(n.load('x.npy')))"
    )
    container.sh('cd /home/demo && VNEURON_CACHE=$PWD/cache python3 -c "$1"', python)
    assert_demo_is_right(container / "home/demo/y.npy", demo_data)
    container.sh(f"cd /home/demo && {BUILD_CLASSIFY}")
    container.sh("""
        cd /home/demo && aws=/opt/aws/neuron
        cc classify.c -I$aws/include -L$aws/lib -lnrt && test -f $aws/include/nrt/nrt.h
        find $aws -xtype l | diff - /dev/null
    """)

    # With no kernel at all.
    container.install("vneuron-dkms")
    assert "added" in container.sh("dkms status vneuron").stdout
    container.sh(f"{PURGE} && rm -r /tmp/vneuron-0")
    assert traces_in(container) == set()


REAL_TOOLS = """
    mkdir -p real/{DEBIAN,opt/aws/neuron/bin} && echo real >real/opt/aws/neuron/bin/neuron-ls
    printf '%s\\n' 'Package: aws-neuronx-tools' 'Version: 2' 'Architecture: all' \\
        'Maintainer: test' 'Description: stands in for the real one' >real/DEBIAN/control
    dpkg-deb --build real && dpkg --install real.deb
"""


def test_aws_compat_never_overwrites_a_real_installation(container):
    container.install("vneuron-tools", "vneuron-daemon", "libvneuron-dev")
    container.sh("apt-get download vneuron-aws-compat")
    container.sh(REAL_TOOLS)
    result = container.sh("dpkg --install vneuron-aws-compat*.deb", check=False)
    assert result.returncode and "conflicts with aws-neuronx-tools" in result.stderr

    container.sh("dpkg --purge aws-neuronx-tools && cp -r real/opt /")
    result = container.sh("dpkg --install vneuron-aws-compat*.deb", check=False)
    assert result.returncode and "belongs to another Neuron installation" in result.stderr
    assert (container / "opt/aws/neuron/bin/neuron-ls").read_text() == "real\n"


def test_removal_leaves_no_bin_folder_and_loses_no_file(container):
    container.install("vneuron-aws-compat")
    (container / "opt/aws/neuron/bin/nrtd0.json").write_text("mine")
    container.sh("apt-get remove -y vneuron-aws-compat")
    assert not (container / "opt/aws/neuron/bin").exists()
    assert (container / "opt/aws/neuron/bin.saved/nrtd0.json").read_text() == "mine"


@pytest.fixture(scope="module")
def server(url, demo_data, tmp_path_factory):
    with Root("server", tmp_path_factory.mktemp("server") / "root") as root:
        root.sh(ADD_REPOSITORY, url, VERSION)
        # Or DKMS would bring the headers of the second kernel already.
        (root / "etc/apt/apt.conf.d/lean").write_text('APT::Install-Recommends "false";\n')
        root.sh(INSTALL_PACKAGES)
        root.put(INSTALL, "root")
        options = ["--version", VERSION, "--profile", "inf1.6xlarge", "--hugepages", "600"]
        root.sh('/root/install --repository "$@"', url, *options)
        root.put(demo_data, "home")
        root.sh("""
            echo options vneuron exec_timeout=1800 >>/etc/modprobe.d/vneuron.conf
            useradd --create-home --groups render insider && useradd --create-home outsider
            cd /home/demo && vneuron compile fashion.onnx -o fifty.vneff --dim batch=50
            rm -rf /tmp/vneuron-0
        """)
        yield root


# Emulated, the compiler would take ten minutes. The last test lets an upgrade run it.
BUILD_AHEAD = """
    dpkg-deb --extract /root/vneuron-dkms_*.deb /root/next
    make -s -j"$(nproc)" -C /lib/modules/*/build M="/root/next/usr/src/vneuron-$1" modules
    echo "MAKE[0]='cp /root/next/usr/src/vneuron-$1/vneuron.ko .; :'" >"/etc/dkms/vneuron-$1.conf"
"""


@pytest.fixture(scope="module")
def booted(server, apt_repository, demo_data, tmp_path_factory):
    share = tmp_path_factory.mktemp("share")
    shutil.copy(INSTALL, share)
    shutil.copytree(apt_repository, share / "repository")
    images = np.load(demo_data / "x.npy")
    assert REPEATS * images.nbytes > 8 << 20
    with Root(server, tmp_path_factory.mktemp("booted") / "root") as root:
        np.save(root / "home/demo/many.npy", np.tile(images, (REPEATS, 1, 1, 1)))
        root.put(next(apt_repository.rglob(f"vneuron-dkms_{NEXT}_*")), "root")
        root.sh(BUILD_AHEAD, NEXT)
        return root.boot(Path(__file__).with_name("package_steps.sh").read_text(), share)


def test_a_booted_system_has_the_module_its_nodes_and_its_hugepages(booted):
    assert booted.output("booted").split() == [VERSION, VERSION, "inf1.6xlarge", "600"]
    nodes = ["/dev/accel/accel0", *(f"/dev/neuron{i}" for i in range(4))]
    assert booted.output("nodes").splitlines() == [f"{node} render 660" for node in nodes]
    assert booted.outcome("units")[1].split() == ["disabled"] * 2
    found = findings(booted.output("doctor"))
    assert {verdict for verdict, _ in found.values()} == {"ok"}, found


def test_the_group_render_has_the_devices_and_may_pin_more_than_8_mib(booted, demo_data):
    assert "input image: hugepages, DMA-mapped" in booted.output("insider")
    expected = np.tile(np.load(demo_data / "expected.npy"), (REPEATS, 1))
    np.testing.assert_allclose(np.load(booted.folder / "many.npy"), expected, rtol=0, atol=1e-4)
    assert "sudo usermod -aG render" in booted.complaint("outsider")


def test_four_daemons_serve_and_a_busy_error_names_the_unit(booted, demo_data):
    for i in (1, 2, 3):
        booted.output(f"start{i}"), booted.output(f"daemon{i}")
        assert_demo_is_right(booted.folder / f"daemon{i}.npy", demo_data)
    booted.output("daemon0")
    assert "'sudo systemctl stop neuron-rtd@nrtd1.service'" in booted.complaint("busy")


def test_an_upgrade_leaves_a_running_job_its_module(booted, demo_data):
    assert "the old module stays" in booted.output("upgrade")
    assert booted.output("upgraded").split() == [VERSION, NEXT, "inf1.6xlarge", "600"]
    assert booted.output("pid-before") == booted.output("pid-after") != "0\n"
    booted.output("daemon0-after")
    assert_demo_is_right(booted.folder / "daemon0.npy", demo_data)


def test_on_an_idle_node_install_applies_everything_at_once(booted):
    assert "2 healthy cores of an inf2.xlarge, on the kernel" in booted.output("idle-upgrade")
    assert booted.output("reloaded").split() == [NEXT, NEXT, "inf2.xlarge", "20"]


def test_purging_stops_the_daemon_and_unloads_the_module(booted):
    booted.output("purge")
    assert booted.outcome("leftovers")[1] == booted.outcome("daemons")[1] == ""


def test_a_second_kernel_an_upgrade_and_a_purge(server, url, tmp_path):
    def installed(version):
        return root.sh(f"dkms status vneuron/{version}").stdout.count(": installed")

    with Root(server, tmp_path / "root") as root:
        assert installed(VERSION) == 1
        root.install("linux-image-amd64", "linux-headers-amd64")
        assert installed(VERSION) == 2
        root.install("linux-image-cloud-amd64", "linux-headers-cloud-amd64")
        assert installed(VERSION) == 3

        edited = [root / "etc/modprobe.d/vneuron.conf", root / "etc/vneuron.conf"]
        before = [file.read_text() for file in edited]
        root.sh('/root/install --repository "$1"', url)
        assert (installed(VERSION), installed(NEXT)) == (0, 3)
        assert [file.read_text() for file in edited] == before

        root.sh("apt-get purge -y 'linux-*cloud*'")
        steps = (
            "step nodes stat -c %G /dev/neuron3 /dev/dri/renderD131;"
            "step doctor runuser -l insider -c 'vneuron doctor'"
        )
        record = root.boot(steps, tmp_path / "share", "--kernel", "6.1")
        assert record.output("nodes") == "render\nrender\n"
        assert {verdict for verdict, _ in findings(record.output("doctor")).values()} == {"ok"}

        root.sh(PURGE)
        assert traces_in(root) == set()
