# SPDX-License-Identifier: MIT
"""DKMS straight from the source, for every kind of kernel that Debian has."""

import pytest

from roots import Root
from support import PLAIN, TOP, VERSION, assert_suites_passed, run

pytestmark = pytest.mark.system

STATUS = f"dkms status vneuron/{VERSION}"
BUILD_WITH_WARNINGS = """
    make -s -j"$(nproc)" -C /vneuron module KDIR="$(echo /lib/modules/$1/build)" W=1 \\
        CONFIG_DEBUG_INFO_BTF_MODULES=
"""


@pytest.mark.parametrize(
    ("version", "options", "complaint"),
    [
        ((5, 15), ["X86_64", "DRM_MODULE"], "Linux 5.15 is too old for vneuron's module"),
        ((6, 0), ["X86_64", "DRM"], "Linux 6.0 is too old"),
        ((6, 12), ["X86_64", "DRM_PANIC"], "Linux 6.12 was built without DRM"),
        ((7, 0), ["RISCV", "DRM"], "is for x86-64 and arm64"),
        ((6, 1), ["X86_64", "DRM_MODULE"], ""),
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
        kinds = ["", "rt-", "cloud-", "6.12-rt-", "6.12-cloud-"]
        root.install("dkms", "make", *(f"linux-headers-{kind}amd64" for kind in kinds))
        root.sh("cd /vneuron && dkms add .")
        yield root


@pytest.mark.full
@pytest.mark.parametrize(
    "kernel", ["6.1.*[0-9]-amd64", "6.12.*[0-9]-amd64", "6.1.*-rt-*", "6.12.*-rt-*"]
)
def test_it_builds_and_installs_without_a_warning(server, kernel):
    (release,) = (path.name for path in (server / "lib/modules").glob(kernel))
    server.sh(
        f"dkms build vneuron/{VERSION} -k $1 && dkms install vneuron/{VERSION} -k $1", release
    )
    assert "installed" in server.sh(f"{STATUS} -k $1", release).stdout
    log = (server / f"var/lib/dkms/vneuron/{VERSION}/{release}/x86_64/log/make.log").read_text()
    assert "vneuron.ko" in log and "warning" not in log.lower()


@pytest.mark.full
@pytest.mark.parametrize("kernel", ["6.1.*-cloud-*", "6.12.*-cloud-*"])
def test_debians_cloud_kernels_have_no_drm(server, kernel):
    (release,) = (path.name for path in (server / "lib/modules").glob(kernel))
    result = server.sh(f"dkms build vneuron/{VERSION} -k $1", release, check=False)
    assert result.returncode == 77 and "was built without DRM" in result.stderr
    result = server.sh(BUILD_WITH_WARNINGS, release, check=False)
    assert "was built without DRM" in result.stderr and "error:" not in result.stderr


@pytest.mark.full
def test_debian_11s_kernel_is_too_old(clone, tmp_path):
    with Root("oldstable", tmp_path / "root") as root:
        root.put(clone, ".")
        root.install("dkms", "linux-headers-amd64")
        script = f"dkms add /vneuron && dkms build vneuron/{VERSION} -k $(ls /lib/modules)"
        for result in (root.sh(s, "5.*", check=False) for s in (script, BUILD_WITH_WARNINGS)):
            assert result.returncode and "Linux 5.10 is too old" in result.stderr


UNSTABLE_STEPS = """
    step nodes stat -Lc '%n %G %a' /dev/neuron0 /dev/neuron3
    echo 128 >/proc/sys/vm/nr_hugepages
    step device-suite env VNEURON_BACKEND=kernel ./device-suite
    step module-suite ./module-suite
    step unload rmmod vneuron
"""


@pytest.mark.full
def test_it_builds_and_passes_its_suites_on_debian_unstables_kernel(clone, tmp_path):
    share = tmp_path / "share"
    share.mkdir()
    run("cp", *PLAIN.glob("tests/device/*-suite"), share)
    with Root("unstable", tmp_path / "root") as root:
        root.put(clone, ".")
        root.install("libdrm2", "libxxhash0", "libsubunit0", "mount")
        assert root.sh(BUILD_WITH_WARNINGS, "*").stderr == ""
        root.sh("""
            cd /vneuron && make clean
            dkms install . -k $(ls /lib/modules) && make install-rules
            echo options vneuron profile=inf1.6xlarge exec_timeout=1800 >/etc/modprobe.d/test.conf
        """)
        record = root.boot(UNSTABLE_STEPS, share)
    assert record.output("nodes") == "/dev/neuron0 render 660\n/dev/neuron3 render 660\n"
    for step in ("device-suite", "module-suite"):
        assert_suites_passed(record.output(step))
    record.output("unload")
