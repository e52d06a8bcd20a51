# SPDX-License-Identifier: MIT
"""vneuron exec: a machine that looks like the instance, around one command."""

import json
import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import pages
from support import PREFIX, SANITIZED_VNEURON, VNEURON, eventually, run
from tools import Tenant
from trees import assert_idle_tree

# Not every machine allows user namespaces.
pytestmark = pytest.mark.system
TREES = "/sys/devices/virtual/neuron_device"
STRANGER = 54321


def shell(script, *options, **settings):
    return run(VNEURON, "exec", *options, "--", "sh", "-ec", script, **settings)


@contextmanager
def instance(*options, tool=SANITIZED_VNEURON):
    """Gives the root folder as a command sees it."""
    command = [tool, "exec", *options, "--", "sh", "-c", "echo $$; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Path(f"/proc/{int(process.stdout.readline())}/root")
    assert process.returncode == 0


def read_tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): (f"{path.stat().st_mode & 0o777:o}", path.read_text())
        for path in files
    }


@pytest.fixture
def as_stranger(monkeypatch):
    """Runs a copy of the installation as a user with no privilege and no settings."""
    monkeypatch.delenv("VNEURON_STATE_DIR")
    monkeypatch.delenv("VNEURON_BACKEND")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        shutil.copytree(PREFIX, f"{folder}/prefix", symlinks=True)
        monkeypatch.setenv("PATH", f"{folder}/prefix/bin:/usr/bin:/bin")
        identity = {"user": STRANGER, "group": STRANGER, "extra_groups": [], "cwd": "/"}
        yield lambda script, **options: run("sh", "-ec", script, **identity, **options)
    shutil.rmtree(f"/tmp/vneuron-{STRANGER}", ignore_errors=True)


def test_an_ordinary_user_gets_the_instance_and_nothing_changes_outside(as_stranger):
    mounts = Path("/proc/self/mountinfo").read_text()
    lines = as_stranger(pages.blocks("exec.md")[0]).stdout.splitlines()
    assert lines[:6] == [f"/dev/neuron{index}" for index in range(6)]
    assert lines[6:8] == ["136 neuron", "2instance-type: inf2.24xlarge"]
    assert sum("32 GB" in line for line in lines) == 6
    inside = as_stranger("vneuron exec id -u; vneuron exec grep CapEff /proc/self/status").stdout
    assert inside.split() == [str(STRANGER), "CapEff:", "0" * 16]
    assert "instance-type: inf1.xlarge" in as_stranger("neuron-ls").stdout
    assert Path("/proc/self/mountinfo").read_text() == mounts


def test_commands_share_a_machine_by_its_profile(as_stranger):
    lose_one = "vneuron exec --profile inf2.24xlarge -- vneuron unplug --device 4"
    look = "vneuron exec --profile {} -- vneuron fault list"
    script = f"{lose_one}; {look.format('inf2.48xlarge')} >&2; {look.format('inf2.24xlarge')}"
    result = as_stranger(script)
    assert "device 4: lost" in result.stdout and "lost" not in result.stderr


def test_a_kernel_that_forbids_namespaces_is_named_with_the_remedy():
    # In a user namespace of the test's own, where the limit is not the host's.
    forbid = 'echo 0 >/proc/sys/user/max_user_namespaces; exec setpriv --bounding-set -all "$@"'
    command = ["unshare", "-Ur", "sh", "-ec", forbid, "-", VNEURON, "exec", "--", "true"]
    result = run(*command, check=False)
    assert result.returncode == 1
    assert "'sudo sysctl user.max_user_namespaces=15000', or run this as root" in result.stderr


@pytest.mark.parametrize(
    "profile", ["inf1.6xlarge", "inf2.xlarge", "trn2.48xlarge", "trn3.48xlarge"]
)
def test_the_tree_is_the_modules(profile):
    with instance("--profile", profile) as root:
        assert_idle_tree(read_tree(root / f"{TREES[1:]}/neuron0"), profile)


def test_nodes_are_found_by_name_by_major_and_by_class():
    script = """
import os, stat
(major,) = (int(l.split()[0]) for l in open("/proc/devices") if l.endswith(" neuron\\n"))
for entry in sorted(os.scandir("/dev"), key=lambda entry: entry.name):
    node = entry.stat(follow_symlinks=False)
    by_major = os.major(node.st_rdev) == major and entry.name != "console"
    if by_major or entry.name.startswith("neuron"):
        assert stat.S_ISCHR(node.st_mode) and not entry.is_file()
        os.close(os.open(entry.path, os.O_RDWR | os.O_NOCTTY))
        print(entry.name, open(f"/sys/class/neuron_device/{entry.name}/dev").read().strip(),
              f"{os.major(node.st_rdev)}:{os.minor(node.st_rdev)}")
"""
    settings = {"VNEURON_VISIBLE_DEVICES": "1,3", "VNEURON_PROFILE": "inf1.6xlarge"}
    found = run(VNEURON, "exec", sys.executable, "-c", script, env=settings).stdout.splitlines()
    assert found == ["neuron1 136:1 136:1", "neuron3 136:3 136:3"]


def test_the_rest_of_the_machine_is_as_it_was():
    script = """
        for folder in /dev /sys/class /sys/devices/virtual /opt /sys/class/net/; do ls $folder; done
        head -c 1 /dev/zero | od -An; umask; cat /proc/devices
        grep Sig /proc/self/status | tail -n 3
        touch /dev/shm/vneuron-$$ && rm /dev/shm/vneuron-$$ && script -qec true /dev/null
    """
    outside = run("sh", "-ec", script, umask=0o077).stdout.splitlines()
    inside = shell(script, umask=0o077).stdout.splitlines()
    assert [line for line in inside if line in outside] == outside
    assert set(inside) - set(outside) <= {"neuron0", "neuron_device", "aws", "136 neuron"}


@pytest.mark.parametrize("path", [f"{TREES}/neuron0/reset", "/opt/new", "/dev/new"])
def test_what_would_be_lost_cannot_be_written(path):
    assert "Read-only file system" in shell(f"echo 1 >{path}", check=False).stderr


def test_a_program_builds_and_runs_against_opt_aws_neuron(tmp_path):
    (tmp_path / "count.c").write_text("""
        #include <nrt/nrt.h>
        int main(void) { uint32_t count = 0; nrt_get_total_nc_count(&count); return count; }
    """)
    script = "cc count.c -I/opt/aws/neuron/include -L/opt/aws/neuron/lib -lnrt; cd /; $OLDPWD/a.out"
    settings = {"cwd": tmp_path, "env": {"VNEURON_STATE_DIR": "relative"}, "check": False}
    assert shell(script, "--profile", "trn2.48xlarge", **settings).returncode == 64


def test_it_can_be_nested():
    script = "vneuron exec -- sh -c 'ls /dev/neuron*; grep -c neuron /proc/devices; neuron-ls -j'"
    lines = shell(script, "--profile", "inf2.xlarge").stdout.split("\n", 2)
    assert lines[:2] == ["/dev/neuron0", "1"] and len(json.loads(lines[2])) == 1


def test_counters_move_while_a_model_runs_and_in_each_command_of_the_machine(fleet):
    def reads(root, path):
        return int((root / f"{TREES[1:]}/neuron1/neuron_core1/stats/{path}").read_text())

    with instance() as first, instance() as second:
        with Tenant(5) as tenant:
            tenant.infer(3)
            for root in (first, second):
                eventually(lambda root=root: reads(root, "other_info/inference_count/total") == 3)
            memory = reads(first, "memory_usage/device_mem/total")
            assert memory > reads(first, "memory_usage/device_mem/constants/total") > 0
            with open(
                first / f"{TREES[1:]}/neuron1/neuron_core1/stats/status/success/total"
            ) as kept:
                tenant.infer(-1)
                eventually(lambda: int(os.pread(kept.fileno(), 64, 0)) > 10)
        eventually(lambda: reads(first, "memory_usage/device_mem/total") == 0)
        assert reads(first, "memory_usage/device_mem/peak") >= memory
        assert reads(first, "status/failure/total") == 0


def test_health_follows_faults_and_an_unplug(fleet, monkeypatch):
    monkeypatch.setenv("VNEURON_PROFILE", "trn2.3xlarge")

    def after(*command, **expected):
        run(VNEURON, *command, check=command[0] != "bench")
        eventually(lambda: all((health / n).read_text() == f"{v}\n" for n, v in expected.items()))

    with instance() as root:
        health = root / f"{TREES[1:]}/neuron0/health_status"
        after("fault", "add", "corrected-memory", "--core", 1)
        eventually(lambda: (health / "ecc_counters/mem_ecc_corrected").read_text() == "1\n")
        for core, (kind, names) in enumerate(
            {"dma-abort": "", "uncorrected-memory": "hbm,"}.items()
        ):
            after("fault", "add", kind, "--core", core)
            bench = ("bench", "model.vneff", "--core", core)
            after(*bench, unhealthy_components=f"{names}axi_fabric", hw_error_event=core + 1)
        after("unplug", "--device", 0, unhealthy_components="device_unreachable", hw_error_event=3)
        after("plug", "--device", 0, unhealthy_components="")
        beat = (health / "healthcheck_heartbeat").read_text()
        eventually(lambda: (health / "healthcheck_heartbeat").read_text() != beat)


@pytest.mark.parametrize(
    ("command", "status", "complaint"),
    [
        (["--", "sh", "-c", "exit 42"], 42, ""),
        (["sh", "-c", "kill -SEGV $$"], -signal.SIGSEGV, ""),
        (["--", "no such\x1b program"], 127, "cannot run no such\\x1b program: No such file"),
        (["--", "/etc/passwd"], 126, "Permission denied"),
        (["--"], 2, "no command is given"),
        (["--profile", "../x", "--", "true"], 2, "'../x' is no profile; choose from inf1.xlarge"),
    ],
)
def test_the_status_is_the_commands(command, status, complaint, tmp_path):
    result = run(
        SANITIZED_VNEURON,
        "exec",
        *command,
        check=False,
        cwd=tmp_path,
        env={"ASAN_OPTIONS": "handle_segv=0"},
    )
    assert result.returncode == status and complaint in result.stderr


REPORT_SIGNALS = """
import os, signal
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP, signal.SIGRTMIN}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print(os.getpid(), repr(open(f"/proc/self/task/{os.getpid()}/children").read()), flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGRTMIN:
    print(number, flush=True)
os.close(os.open("/dev/neuron0", os.O_RDWR))
"""


def test_the_command_has_the_process_and_its_signals_and_the_keeper_survives_them():
    pid, terminal = pty.fork()
    if not pid:
        os.execv(VNEURON, ["vneuron", "exec", sys.executable, "-c", REPORT_SIGNALS])
    with open(terminal, "rb") as output:
        assert output.readline() == b"%d ''\r\n" % pid
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            os.killpg(pid, number)
            assert int(output.readline()) == number
        for key, echo in ((b"\x03", b"^C2\r\n"), (b"\x1a", b"^Z20\r\n")):
            os.write(terminal, key)
            assert output.readline() == echo
        os.kill(pid, signal.SIGRTMIN)
        assert os.waitpid(pid, os.WUNTRACED)[1] == 0


def test_a_pipe_that_the_command_closes_is_closed():
    command = [VNEURON, "exec", "--", "sh", "-c", "exec >&-; read -r _"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert select.select([process.stdout], [], [], 60)[0]
        assert (process.stdout.read(), process.poll()) == (b"", None)


def test_nothing_outlives_a_killed_command():
    """The keeper has the pipe too."""
    command = [VNEURON, "exec", "sh", "-c", "echo; exec sleep 1000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
        assert process.communicate(timeout=60)[0] == b""


def test_the_doctor_misses_no_device():
    assert "--device" not in shell("vneuron doctor", check=False).stdout
