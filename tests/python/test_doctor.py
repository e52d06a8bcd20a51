# SPDX-License-Identifier: MIT
"""vneuron doctor, embedded. test_guest.py has the checks that need the module."""

import pytest

from linked import MISHAPS, after_mounting
from support import PREFIX, SANITIZED_VNEURON, VNEURON, run
from tools import Tenant, break_core, findings

pytestmark = pytest.mark.usefixtures("fleet")

CHECKS = """kernel headers dkms signature nodes groups container devices versions hugepages memlock
    inference"""


def examine(status, **env):
    result = run(SANITIZED_VNEURON, "doctor", check=False, env=env)
    assert result.returncode == status, result.stdout + result.stderr
    return findings(result.stdout)


def library_says(*options, **env):
    result = run(SANITIZED_VNEURON, "bench", "model.vneff", *options, check=False, env=env)
    assert result.returncode == 1
    return result.stderr.removeprefix("vneuron: ").strip()


def test_a_machine_without_the_module_is_healthy():
    found = examine(0)
    assert list(found) == CHECKS.split()
    assert found["devices"] == (
        "ok",
        "16 healthy cores of an inf1.6xlarge, on the embedded backend",
    )
    assert found["inference"][1].startswith("core 0 gave the right answer")


def test_it_leaves_busy_cores_alone():
    with Tenant(*range(15)):
        assert examine(0)["inference"][1].startswith("core 15 gave the right answer")
        with Tenant(15) as tenant:
            verdict, text = examine(0)["inference"]
    assert verdict == "note"
    assert f"PID {tenant.pid}" in text


@pytest.mark.parametrize(
    "env",
    [{"VNEURON_PROFILE": "inf9.tiny"}, {"VNEURON_BACKEND": "gpu"}, {"VNEURON_THREADS": "many"}],
    ids=lambda env: next(iter(env)),
)
def test_a_bad_setting_gets_the_librarys_diagnosis(env):
    assert examine(1, **env)["devices"] == ("FAIL", library_says(**env))


@pytest.mark.parametrize(
    "harm",
    [lambda: run(SANITIZED_VNEURON, "unplug", "--device", "0"), lambda: break_core(0)],
    ids=["unplugged", "memory-error"],
)
def test_it_gives_the_librarys_command_and_that_mends_the_device(harm):
    harm()
    verdict, text = examine(1)["devices"]
    assert verdict == "FAIL"
    remedy = text.rsplit("'vneuron ", 1)[1].split("'")[0]
    assert f"'vneuron {remedy}'" in library_says("--core", "0")
    run(SANITIZED_VNEURON, *remedy.split())
    assert examine(0)["devices"][0] == "ok"


def test_an_inference_that_fails_is_a_failure():
    run(SANITIZED_VNEURON, "fault", "add", "dma-abort", "--core", "0", "--on", "1")
    assert examine(1)["inference"][0] == "FAIL"


# A kernel that has no drm.ko, and no program but the package manager.
BARE_HOST = """
    mount -t tmpfs none /sys && mount -t tmpfs none /proc && {make_modules}
    mount -t tmpfs none /usr/bin && : >/usr/bin/{manager}
"""


@pytest.mark.parametrize(
    ("manager", "release", "package"),
    [
        ("yum", "6.1.134-152.225.amzn2023.x86_64", "kernel-modules-extra"),
        ("yum", "6.12.25-32.101.amzn2023.x86_64", "kernel6.12-modules-extra"),
        ("yum", "6.18.48-109.150.amzn2023.aarch64", "kernel6.18-modules-extra"),
        ("yum", "6.12.0-55.9.1.el10_0.x86_64", "kernel-modules-extra"),
        ("apt", "6.8.0-1029-aws", "linux-modules-extra"),
    ],
)
def test_it_names_the_packages_of_this_very_kernel(manager, release, package):
    found = findings_on(manager, release)
    headers = {"yum": f'"kernel-devel-uname-r = {release}"', "apt": f"linux-headers-{release}"}
    assert found["kernel"][1].endswith(f"'sudo {manager} install {package}-{release}'")
    assert found["headers"][1].endswith(f"'sudo {manager} install {headers[manager]}'")


def test_a_kernel_with_no_drm_at_all_can_take_the_module():
    assert findings_on("apt", "6.1.0-50-cloud-amd64")["kernel"][0] == "ok"


def test_nothing_is_to_be_installed_for_a_kernel_that_cannot_load_modules():
    found = findings_on("apt", "6.1.102", loads_modules=False)
    assert "cannot load modules; boot" in found["kernel"][1]
    assert found["headers"][0] == found["dkms"][0] == "ok"


def findings_on(manager, release, loads_modules=True):
    env = {
        "LD_PRELOAD": str(MISHAPS),
        "MISHAP_RELEASE": release,
        # $ORIGIN needs /proc.
        "LD_LIBRARY_PATH": str(PREFIX / "lib"),
    }
    make_modules = ": >/proc/modules" if loads_modules else ":"
    within = after_mounting(BARE_HOST.format(manager=manager, make_modules=make_modules))
    return findings(run(*within, VNEURON, "doctor", check=False, env=env).stdout)
