# SPDX-License-Identifier: MIT
"""DKMS straight from the source, for every kind of kernel that Debian has."""

import re
import shutil

import pytest

from roots import Root
from support import PLAIN, PREFIX, TOP, VERSION, assert_suites_passed, run

pytestmark = pytest.mark.system

STATUS = f"dkms status vneuron/{VERSION}"
BUILD_WITH_WARNINGS = """
    make -s -j"$(nproc)" -C /vneuron module KDIR="$(echo /lib/modules/$1/build)" W=1 \\
        CONFIG_DEBUG_INFO_BTF_MODULES=
"""


@pytest.mark.parametrize(
    ("version", "options", "complaint"),
    [
        ((5, 4), ["X86_64", "DRM_MODULE"], "Linux 5.4 is too old for vneuron's module"),
        ((5, 10), ["X86_64", "DRM"], ""),
        ((5, 14), ["X86_64", "DRM_MODULE"], ""),
        ((6, 12), ["X86_64"], ""),
        ((7, 0), ["RISCV", "DRM"], "is for x86-64 and arm64"),
        ((10, 0), ["ARM64", "DRM"], ""),
    ],
)
def test_a_kernel_that_will_not_do_is_named_plainly(version, options, complaint, tmp_path):
    generated = tmp_path / "include/generated"
    (generated / "uapi/linux").mkdir(parents=True)
    code = version[0] << 16 | version[1] << 8 | 255
    (generated / "uapi/linux/version.h").write_text(f"#define LINUX_VERSION_CODE {code}\n")
    (generated / "autoconf.h").write_text("".join(f"#define CONFIG_{o} 1\n" for o in options))

    script = (
        f'kernel_source_dir=$1; . "{TOP}/dkms.conf"; echo $PACKAGE_VERSION $BUILD_EXCLUSIVE_KERNEL'
    )
    result = run("bash", "-c", script, "dkms", tmp_path)
    assert result.stdout.split() == ([VERSION, "^$"] if complaint else [VERSION])
    assert complaint in result.stderr if complaint else result.stderr == ""


@pytest.fixture(scope="module")
def server(clone, tmp_path_factory):
    with Root("server", tmp_path_factory.mktemp("dkms") / "root") as root:
        root.put(clone, ".")
        kinds = ["", "rt-", "6.12-rt-", "6.12-cloud-"]
        root.install("dkms", "make", *(f"linux-headers-{kind}amd64" for kind in kinds))
        root.sh("cd /vneuron && dkms add .")
        yield root


@pytest.mark.full
@pytest.mark.parametrize(
    "kernel",
    ["6.1.*[0-9]-amd64", "6.12.*[0-9]-amd64", "6.1.*-rt-*", "6.12.*-rt-*", "6.12.*-cloud-*"],
)
def test_it_builds_and_installs_without_a_warning(server, kernel):
    (release,) = (path.name for path in (server / "lib/modules").glob(kernel))
    server.sh(
        f"dkms build vneuron/{VERSION} -k $1 && dkms install vneuron/{VERSION} -k $1", release
    )
    assert "installed" in server.sh(f"{STATUS} -k $1", release).stdout
    log = (server / f"var/lib/dkms/vneuron/{VERSION}/{release}/x86_64/log/make.log").read_text()
    assert "vneuron.ko" in log and "warning" not in log.lower()


STEPS = """
    step release uname -r
    step nodes stat -c '%n %F %G %a' /dev/neuron0 /dev/neuron3
    step drm find /dev -name 'accel[0-9]' -o -name 'renderD[0-9]*'
    echo 128 >/proc/sys/vm/nr_hugepages
    export VNEURON_BACKEND=kernel LD_LIBRARY_PATH=.
    step demo ./classify one.vneff images labels
    for suite in device-suite module-suite; do
        step $suite ./$suite
        [[ ! -s drm.stdout ]] || step $suite-drm through_drm ./$suite
    done
    step unload rmmod vneuron
"""


@pytest.mark.full
@pytest.mark.parametrize(
    ("system", "release", "has_drm"),
    [
        ("cloud", r"6\.1\..*-cloud-amd64", False),
        ("oldest", r"5\.10\..*", True),
        ("unstable", r"([7-9]|\d\d)\..*", True),
        ("backports", r"([7-9]|\d\d)\..*", True),
    ],
    ids=["cloud", "oldest", "unstable", "backports"],
)
def test_it_installs_boots_and_passes_its_suites(
    system, release, has_drm, clone, demo_data, tmp_path
):
    share = tmp_path / "share"
    shutil.copytree(demo_data, share)
    programs = [*PLAIN.glob("tests/device/*-suite"), PLAIN / "userspace/examples/classify"]
    run("cp", *programs, *PREFIX.glob("lib/lib*.so.1"), share)
    with Root(system, tmp_path / "root") as root:
        root.put(clone, ".")
        root.install("libdrm2", "libxxhash0", "libsubunit0", "mount")
        assert root.sh(BUILD_WITH_WARNINGS, "*").stderr == ""
        root.sh("""
            cd /vneuron && make clean
            dkms install . -k $(ls /lib/modules) && make install-rules
            echo options vneuron profile=inf1.6xlarge exec_timeout=1800 >/etc/modprobe.d/test.conf
        """)
        record = root.boot(STEPS, share)
    assert re.fullmatch(release, record.output("release").strip())
    nodes = [f"/dev/neuron{index} character special file render 660" for index in (0, 3)]
    assert record.output("nodes").splitlines() == nodes
    assert len(record.output("drm").split()) == 4 * has_drm
    assert (demo_data / "score").read_text() in record.output("demo")
    for suite in ("device-suite", "module-suite"):
        for step in [suite, f"{suite}-drm"][: 1 + has_drm]:
            assert_suites_passed(record.output(step))
    record.output("unload")
