# SPDX-License-Identifier: MIT
"""What the scripts share, in scripts/lib."""

import zipfile

from support import run, run_shell_library


def test_a_venv_is_whole_whatever_is_on_pythonpath(tmp_path, monkeypatch):
    wheel = tmp_path / "sample-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as files:
        files.writestr("sample.py", "print(__file__)")
        files.writestr(
            "sample-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: sample\nVersion: 1\n"
        )
        files.writestr("sample-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        files.writestr("sample-1.dist-info/RECORD", "")
        files.extractall(tmp_path / "elsewhere")
    (tmp_path / "requirements.txt").write_text(f"--no-index\n--find-links {tmp_path}\nsample\n")
    monkeypatch.setenv("VNEURON_CACHE", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "elsewhere"))
    run_shell_library('need_venv sample "$1"', tmp_path / "requirements.txt")

    found = run(tmp_path / "venv-sample/bin/python", "-I", "-m", "sample").stdout
    assert found.startswith(str(tmp_path / "venv-sample"))
