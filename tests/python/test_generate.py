# SPDX-License-Identifier: MIT
"""vneuron generate and vneuron-runc, as far as they go without the module."""

import json
import re
from pathlib import Path

import pytest
import yaml

from command import refused
from support import SANITIZED, SANITIZED_VNEURON, TOP, run

RUNC = SANITIZED / "userspace/tools/vneuron-runc"
FILES = ["gres.conf", "nodes.conf", "task-prolog"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, private_machine):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("VNEURON_PROFILE", "inf1.6xlarge")


@pytest.mark.system
def test_slurms_files_are_printed_or_written_and_may_be_written_again():
    command = [SANITIZED_VNEURON, "generate", "slurm", "--nodes", "n[1-3],big", "--cpus", 8]
    printed = run(*command).stdout
    assert "NodeName=n[1-3],big CPUs=8 Gres=gpu:neuron:4 Features=inf1.6xlarge\n" in printed
    for _ in range(2):
        run("sh", "-c", 'umask 077; "$@" -o .', "sh", *command)
    assert [Path(name).stat().st_mode & 0o777 for name in FILES] == [0o644, 0o644, 0o755]
    for name in FILES:
        text = Path(name).read_text().replace(str(Path.cwd()), "/etc/slurm").split("# Made by")[0]
        assert f"# ==> {name} <==\n{text}" in printed
    devices = re.findall(r"File=(.*)", Path("gres.conf").read_text())
    assert len(set(devices)) == 4 and all(Path(path).is_char_device() for path in devices)
    run("shellcheck", "task-prolog")


def test_a_file_that_was_merged_by_hand_is_kept():
    gpu = "Name=gpu File=/dev/nvidia0\n"
    run(SANITIZED_VNEURON, "generate", "slurm", "-o", ".")
    for merged in (
        Path("gres.conf").read_text() + gpu,
        gpu + run(SANITIZED_VNEURON, "generate", "slurm").stdout,
    ):
        Path("gres.conf").write_text(merged)
        refused("generate", "slurm", "-o", ".", says="has been added to", status=1)


@pytest.mark.parametrize(
    ("arguments", "says", "status"),
    [
        ([], "say what to do: cdi or slurm", 2),
        (["pbs"], "followed by cdi or slurm, not 'pbs'", 2),
        (["slurm", "--nodes", "a\nInclude b"], "--nodes takes names", 2),
        (["slurm", "--cpus", "0"], "--cpus takes a whole number", 2),
        (["slurm", "-o", "no/such"], "cannot make the folder no/such", 1),
        (["slurm", "-o", "a b"], "gres.conf cannot name files in", 1),
        (["slurm", "-o", "."], "nodes.conf was not made by this command", 1),
        (["cdi", "--nodes", "a"], "unknown option --nodes", 2),
    ],
)
def test_mistakes_change_nothing(arguments, says, status):
    Path("nodes.conf").write_text("mine")
    refused("generate", *arguments, says=says, status=status)


def test_parallelclusters_arguments_are_the_installers():
    configuration = yaml.safe_load((TOP / "userspace/examples/parallelcluster.yaml").read_text())
    action = configuration["Scheduling"]["SlurmQueues"][0]["CustomActions"]["OnNodeConfigured"]
    # It checks the manager after all the rest, and before it does anything.
    result = run(TOP / "scripts/install", *action["Args"], "--manager", "none", check=False)
    assert "the manager is 'none'" in result.stderr


def runc(*arguments, config):
    """With a runc that only prints its arguments."""
    Path("runc").write_text('#!/bin/sh\nprintf "<%s>" "$@"\n')
    Path("runc").chmod(0o755)
    Path("config.json").write_text(config)
    result = run(RUNC, *arguments, env={"PATH": str(Path.cwd())}, check=False)
    assert Path("config.json").read_text() == config
    return result


def asking(*values):
    return json.dumps({"process": {"env": [f"AWS_NEURON_VISIBLE_DEVICES={v}" for v in values]}})


@pytest.mark.parametrize(
    ("arguments", "config"),
    [
        (["--root", "create", "start", "create"], asking("999")),
        (["--log=x", "create", "--bundle", ".", "a b"], '{"hard": 18446744073709551615}'),
        (["run", "-b", ".", ""], asking("999", "")),
    ],
)
def test_what_asks_for_no_device_reaches_runc_untouched(arguments, config):
    assert runc(*arguments, config=config).stdout == "".join(f"<{word}>" for word in arguments)


@pytest.mark.parametrize(
    ("config", "says"),
    [(asking("999"), "AWS_NEURON_VISIBLE_DEVICES is '999': "), ('{"a": "', "config.json:1: ")],
)
def test_a_refusal_is_also_in_the_log_that_docker_reads(config, says):
    result = runc("--log", "log", "--log-format", "json", "create", "--bundle=.", config=config)
    assert (result.returncode, result.stdout) == (1, "") and says in result.stderr
    entry = json.loads(Path("log").read_text())
    assert entry["level"] == "error" and says in entry["msg"]
