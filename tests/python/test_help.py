# SPDX-License-Identifier: MIT
"""Every installed command has help with an example, a version, a manual page and completion."""

import re

import pytest

from support import PREFIX, VERSION, VNEURON, run

PROGRAMS = [
    "nccom-test",
    "neuron-cli",
    "neuron-device-plugin",
    "neuron-ls",
    "neuron-monitor",
    "neuron-rtd",
    "neuron-top",
    "vneuron",
    "vneuron-runc",
]
CLI_SUBCOMMANDS = [
    *("create-ncg", "destroy-ncg", "infer", "list-model", "list-ncg"),
    *("load", "reset", "start", "stop", "unload"),
]
SUBCOMMANDS = [
    *("bench", "compile", "doctor", "exec", "fault", "generate", "inspect", "load", "plug"),
    *("reset", "run", "status", "unload", "unplug", "watch"),
]
COMMANDS = PROGRAMS + [f"vneuron {name}" for name in SUBCOMMANDS]
COMMANDS += [f"neuron-cli {name}" for name in CLI_SUBCOMMANDS]

COMPLETE = """
. "$1" && shift
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
read -r _ _ _ _ function _ < <(complete -p "${1##*/}")
"$function" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s\\n' "${COMPREPLY[@]}"
"""


def installed(command):
    program, *rest = command.split(" ")
    return [PREFIX / "bin" / program, *rest]


def completions(line):
    script = PREFIX / "share/bash-completion/completions" / line.split()[0]
    return run("bash", "-c", COMPLETE, "bash", script, *installed(line)).stdout.split()


def test_these_are_all_the_commands():
    assert sorted(path.name for path in VNEURON.parent.iterdir()) == PROGRAMS
    assert completions("vneuron ") == SUBCOMMANDS
    assert completions("neuron-cli ") == CLI_SUBCOMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_command(command):
    text = run(*installed(command), "--help").stdout
    assert re.match(f"Usage: {command}.*\nExample: .*{command.split()[0]}", text, re.DOTALL)
    version = run(*installed(command), "--version").stdout
    assert VERSION in version.split()

    options = set(re.findall(r"^  (?:-\w, )?(--[a-z_-]+)", text, re.MULTILINE))
    assert options | {"--help", "--version"} <= set(completions(f"{command} --"))

    page = PREFIX / "share/man/man1" / f"{command.replace(' ', '-')}.1"
    manual = run("groff", "-man", "-Tascii", "-P-cbou", "-ww", "-rLL=200n", page)
    assert manual.stderr == ""
    assert all(word in manual.stdout for word in (*options, "SYNOPSIS", "EXAMPLE"))


def test_completion_knows_the_kinds_of_fault():
    assert completions("vneuron fault ") == ["add", "clear", "list"]
    assert completions("vneuron fault add un") == ["uncorrected-memory"]
