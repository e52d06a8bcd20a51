# SPDX-License-Identifier: MIT
"""nccom-test: its options and columns, and through it each collective on many ranks."""

import json
import re
import shlex
from pathlib import Path

import pytest

from command import refused
from jobs import NCCOM, SANITIZED_NCCOM
from support import run

OPERATIONS = {"allr": 1.5, "allg": 0.75, "redsct": 0.75, "alltoall": 0.75, "sendrecv": 1}
TYPES = ["uint8", "int8", "uint16", "int16", "fp16", "bf16", "uint32", "int32"]


@pytest.fixture(autouse=True)
def trainium(monkeypatch, tmp_path, private_machine):
    monkeypatch.setenv("VNEURON_PROFILE", "trn1.32xlarge")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_32_ranks_get_right_answers(operation):
    run(NCCOM, *shlex.split("-r 32 -b 128 -e 2M -f 128 -n 2 -w 0 -d fp32 --check"), operation)


@pytest.mark.parametrize("name", TYPES)
def test_each_type_is_summed(name):
    run(
        SANITIZED_NCCOM,
        *shlex.split("-r 3 -b 50001 -e 50001 -n 1 -w 0 -c random"),
        "-d",
        name,
        "allr",
    )


@pytest.mark.parametrize("operation", OPERATIONS)
def test_the_columns_are_those_of_aws(operation):
    words = shlex.split("-r 4 -b 1kb -e 3KiB -i 1K -d fp16 -t avg p99 --report-to-json-file r.json")
    heading, *rows, last = run(SANITIZED_NCCOM, *words, operation).stdout.splitlines()
    results = json.loads(Path("r.json").read_text())["results"]
    titles = "size(B) count(elems) type time:avg(us) time:p99(us) algbw(GB/s) busbw(GB/s)"
    assert heading.split() == titles.split() == list(results[0])
    assert [row.split()[:3] for row in rows] == [
        [str(size), str(size // 2), "fp16"] for size in (1024, 2048, 3072)
    ]
    assert {len(row) for row in rows} == {len(heading)}
    for row in results:
        assert row["algbw(GB/s)"] == pytest.approx(row["size(B)"] / row["time:avg(us)"] / 1e3)
        assert row["busbw(GB/s)"] == pytest.approx(row["algbw(GB/s)"] * OPERATIONS[operation])
    assert last == f"Avg bus bandwidth:\t{sum(row['busbw(GB/s)'] for row in results) / 3:.4f}GB/s"


USAGE = {
    "allr": "say how many ranks",
    "-r 2": "name an operation",
    "-r 2 allr allg": "allg",
    "-r 2 alltoallv": "no operation 'alltoallv'",
    "-r 1025 allr": "--nworkers",
    "-r 2 -b 1T allr": "--minbytes takes a size",
    "-r 2 -b 0 allr": "--minbytes takes a size",
    "-r 2 -b 2K -e 1K allr": "above --maxbytes",
    "-r 2 -i 1K -f 2 allr": "not both",
    "-r 2 -d fp64 allr": "no type 'fp64'",
    "-r 2 -d fp8 allr": "cannot be reduced",
    "-r 2 -t p101 allr": "no statistic 'p101'",
    "-r 2 --check zeroes allr": "random or all_ones",
    "-r 3 -N 2 allr": "evenly",
    "-r 2 -N 2 allr": "where the nodes are",
    "-r 2 -N 2 --node-rank 0 allr": "needs NEURON_RT_ROOT_COMM_ID",
}


@pytest.mark.parametrize("line", USAGE)
def test_a_wrong_command_line_is_refused(line):
    refused(*line.split(), says=re.escape(USAGE[line]), status=2, tool=SANITIZED_NCCOM)


def test_too_few_cores_are_refused():
    refused("-r", 33, "allr", says="sees 32 of a virtual trn1.32xlarge", tool=SANITIZED_NCCOM)


def test_hosts_go_to_mpirun_however_their_file_was_saved(tmp_path):
    Path("mpirun").symlink_to("/bin/echo")
    Path("hosts").write_text("\ufeff a slots=32\r\n\r\n# none\r\nb\t\r\n")
    words = "-r 4 -N 2 --hosts-file hosts allr"
    output = run(SANITIZED_NCCOM, *words.split(), env={"PATH": str(tmp_path)}).stdout
    assert output.startswith("--host a,b -n 2 ") and output.endswith(f"/nccom-test {words}\n")
