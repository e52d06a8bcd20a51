# SPDX-License-Identifier: MIT
"""The folder through which embedded processes make up one machine."""

import inspect
import json
import os
import shutil
import signal
import stat
import subprocess
import sys

import pytest

import claiming
from support import PREFIX, VNEURON, run
from tools import Tenant

OPEN_DEVICES = (VNEURON, "reset", "--core", "0")


def ledger_in(folder):
    run(*OPEN_DEVICES, env={"VNEURON_STATE_DIR": str(folder)}, umask=0o077)
    return (folder / "ledger").stat()


def test_a_new_folder_is_private(tmp_path):
    assert stat.S_IMODE(ledger_in(tmp_path / "new").st_mode) == 0o600
    assert stat.S_IMODE((tmp_path / "new").stat().st_mode) == 0o700


def test_the_group_that_may_write_the_folder_may_share_the_machine(tmp_path):
    # Root may name any group, and anyone else one of their own.
    group = 4321 if os.geteuid() == 0 else max(os.getgroups(), default=os.getegid())
    os.chown(tmp_path, -1, group)
    tmp_path.chmod(0o770)
    ledger = ledger_in(tmp_path)
    assert (ledger.st_gid, stat.S_IMODE(ledger.st_mode)) == (group, 0o660)


@pytest.mark.parametrize("text", ["my accounts", "\0\0 in binary"])
def test_a_file_of_the_same_name_is_left_alone(tmp_path, text):
    tmp_path.chmod(0o777)
    (tmp_path / "ledger").touch(0o600)
    (tmp_path / "ledger").write_text(text)
    result = run(*OPEN_DEVICES, env={"VNEURON_STATE_DIR": str(tmp_path)}, check=False)
    assert "is not vneuron's; move it away" in result.stderr
    assert (tmp_path / "ledger").read_text() == text
    assert stat.S_IMODE((tmp_path / "ledger").stat().st_mode) == 0o600


def count_cores(profile):
    listing = run(PREFIX / "bin/neuron-ls", "--json-output", env={"VNEURON_PROFILE": profile})
    return sum(device["nc_count"] for device in json.loads(listing.stdout))


def test_an_idle_folder_keeps_its_profile_until_another_is_asked_for():
    asked = ["", "inf2.24xlarge", "", "trn1.2xlarge", ""]
    assert [count_cores(profile) for profile in asked] == [4, 12, 12, 2, 2]


def test_a_folder_in_use_refuses_another_profile_and_names_its_user(fleet):
    with Tenant(1) as tenant:
        result = run(*OPEN_DEVICES, env={"VNEURON_PROFILE": "inf2.xlarge"}, check=False)
    assert f"asks for inf2.xlarge, but PID {tenant.pid} is using" in result.stderr
    assert count_cores("") == 16


def test_an_idle_ledger_of_another_version_is_started_afresh(tmp_path):
    assert count_cores("inf2.24xlarge") == 12
    with open(tmp_path / "state/ledger", "r+b") as ledger:
        ledger.seek(12)
        ledger.write(b"\xff")
    assert count_cores("") == 12


CLAIMING = inspect.getsource(claiming) + "import sys"
LIBRARY = PREFIX / "lib/libvneuron.so.1"


def test_two_copies_of_the_library_in_one_process_do_not_share_a_core(tmp_path):
    script = f"""{CLAIMING}
first, second = map(open_machine, sys.argv[1:])
print(claim(*first), claim(*second), sep="\\n")
second[0].vneuron_close(second[1])
print(claim(*open_machine(sys.argv[2])))
"""
    copy = shutil.copy(LIBRARY, tmp_path)
    first, *refusals = run(sys.executable, "-c", script, LIBRARY, copy).stdout.splitlines()
    assert first == "claimed"
    assert ["this very process" in refusal for refusal in refusals] == [True, True]


def test_a_client_stopped_at_any_moment_holds_up_no_listing():
    script = f"""{CLAIMING}
library, machine = open_machine(sys.argv[1])
print(flush=True)
while claim(library, machine) == "claimed":
    library.vneuron_release(machine, 0)
"""
    command = [sys.executable, "-c", script, LIBRARY]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
        try:
            assert client.stdout.readline()
            for _ in range(100):
                client.send_signal(signal.SIGSTOP)
                assert os.WIFSTOPPED(os.waitpid(client.pid, os.WUNTRACED)[1])
                run(PREFIX / "bin/neuron-ls", timeout=60)
                client.send_signal(signal.SIGCONT)
                run(PREFIX / "bin/neuron-ls", timeout=60)
        finally:
            client.kill()


@pytest.mark.system
def test_the_cleaner_of_tmp_spares_a_folder_in_use(fleet, tmp_path, monkeypatch):
    ledger = tmp_path / "tmp/state/ledger"
    ledger.parent.mkdir(parents=True)
    monkeypatch.setenv("VNEURON_STATE_DIR", str(ledger.parent))
    (tmp_path / "clean.conf").write_text(f"d {tmp_path}/tmp - - - 0\n")
    clean = ("systemd-tmpfiles", "--clean", tmp_path / "clean.conf")
    with Tenant(0) as tenant:
        run(*clean)
        assert ledger.exists()
        assert tenant.infer(1)[0] == 1
    run(*clean)
    assert not ledger.exists()
