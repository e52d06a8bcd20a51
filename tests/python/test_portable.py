# SPDX-License-Identifier: MIT
"""The ways in that need no package manager: the tarball, the wheel and make install."""

import shutil
import sys
import tarfile

import numpy as np
import onnx.parser
import pytest

from decoders import Reference, save_decoder
from demo import BUILD_CLASSIFY, RUN_DEMO, assert_demo_is_right
from releases import package
from roots import Root
from support import PREFIX, TOP, run, run_shell_library

pytestmark = pytest.mark.full

RUNNING_SUM = """
<ir_version: 8, opset_import: ["": 17]>
sum (float[n] x, float[n] past) => (float[n] y, float[n] new) {
    new = Add(past, x)
    y = Neg(new)
}"""


@pytest.fixture(scope="module")
def tarball(clone, tmp_path_factory):
    return package(clone, "tarball", tmp_path_factory.mktemp("tarball"))[0]


def test_the_check_of_symbol_versions_can_fail():
    with pytest.raises(AssertionError, match=r"needs glibc 2\.3"):
        run_shell_library('check_glibc "$1"', PREFIX)


def test_the_tarball_runs_from_anywhere_on_debian_11(tarball, demo_data, tmp_path):
    with Root("oldstable", tmp_path / "root") as root:
        root.put(tarball, "root")
        root.put(demo_data, "home")
        root.install("gcc", "libc6-dev", "mount", "pkg-config", "tmux")
        enter = """
            export PATH=/srv/moved/bin:$PATH PKG_CONFIG_PATH=/srv/moved/lib/pkgconfig
            cd /home/demo
        """
        root.sh("tar -xf /root/*.tar.gz -C /srv && mv /srv/vneuron-* /srv/moved")
        root.sh(enter + RUN_DEMO)
        assert_demo_is_right(root / "home/demo/y.npy", demo_data)
        root.sh(enter + BUILD_CLASSIFY, "-Wl,-rpath,/srv/moved/lib")
        root.sh(enter + "vneuron doctor; for p in /srv/moved/bin/*; do $p --version; done")
        root.sh(f"""{enter}
            mkdir -p /dev/pts
            mount -t devpts -o ptmxmode=666 devpts /dev/pts
            ln -sf pts/ptmx /dev/ptmx
            tmux new-session -d neuron-top
            timeout 60 sh -c 'until tmux capture-pane -p | grep inf1.xlarge; do sleep 0.1; done'
        """)


def test_the_tarball_runs_on_glibc_2_28_itself(tarball, demo_data, tmp_path):
    libraries = run_shell_library(
        "use_portable_toolchain; echo $toolchain/*/sysroot/lib64"
    ).split()[0]
    assert "version 2.28" in run(f"{libraries}/ld-2.28.so", f"{libraries}/libc.so.6").stdout
    with tarfile.open(tarball) as archive:
        archive.extractall(tmp_path)
    loader = [f"{libraries}/ld-2.28.so", "--inhibit-cache", "--library-path", libraries]
    folder = shutil.copytree(demo_data, tmp_path / "demo")
    (tool,) = tmp_path.glob("vneuron-*/bin/vneuron")
    run(*loader, tool, *RUN_DEMO.split()[1:], cwd=folder)
    assert_demo_is_right(folder / "y.npy", demo_data)


@pytest.mark.parametrize("numpy", ["1.20.1", "1.21.1", "2.0.2"])
def test_the_wheel_runs_on_glibc_2_28_and_python_3_9(wheel, numpy, demo_data, tmp_path):
    """With the NumPy of EL 9.0, that of Amazon Linux 2023, and the last for this Python."""
    assert "manylinux_2_28_x86_64" in wheel
    folder = shutil.copytree(demo_data, tmp_path / "demo")
    save_decoder(folder / "tiny.onnx")
    reference = Reference(folder / "tiny.onnx", 16)
    np.save(folder / "logits.npy", [reference.step([token]) for token in (1, 2, 3)][-1])
    onnx.save(onnx.parser.parse_model(RUNNING_SUM), folder / "sum.onnx")
    shutil.copy(TOP / "tests/python/wheel_tour.py", folder)
    shutil.copy(wheel, folder)
    download = [sys.executable, "-m", "pip", "download", "--python-version=3.9", "--no-deps"]
    run(*download, "--only-binary=:all:", f"numpy=={numpy}", cwd=folder)
    with Root("oldstable", tmp_path / "root") as root:
        root.put(folder, "home")
        root.sh("pip install --no-index /home/demo/*.whl")
        run_shell_library('check_glibc "$1"', root / "usr/local/lib/python3.9/dist-packages")
        root.sh("cd /home/demo && python3.9 -W error wheel_tour.py")
        root.sh(f"cd /home/demo && /usr/local/bin/{RUN_DEMO}")
        assert_demo_is_right(root / "home/demo/y.npy", demo_data)


def test_make_install_from_a_clone_outlives_the_clone(clone, demo_data, tmp_path):
    tree, prefix = tmp_path / "tree", tmp_path / "prefix"
    run("git", "clone", f"file://{clone}", tree)
    run("make", "install", f"PREFIX={prefix}", cwd=tree)
    run("ninja", "-C", "build/user", "uninstall", cwd=tree)
    assert [path for path in prefix.rglob("*") if not path.is_dir()] == []
    run("make", "install", f"PREFIX={prefix}", cwd=tree)
    shutil.rmtree(tree)
    folder = shutil.copytree(demo_data, tmp_path / "demo")
    enter = f"export PATH={prefix}/bin:$PATH PKG_CONFIG_PATH={prefix}/lib/pkgconfig\n"
    script = enter + RUN_DEMO + BUILD_CLASSIFY
    run("bash", "-euc", script, "bash", f"-Wl,-rpath,{prefix}/lib", cwd=folder)
    assert_demo_is_right(folder / "y.npy", demo_data)
