# SPDX-License-Identifier: MIT
"""Packages of this version and of a pretended next one, in signed repositories on loopback."""

import gzip
import re
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from support import DEMO_MODEL, TOP, VERSION, VNEURON, need_packages, run

NEXT = VERSION + ".1"
INSTALL = TOP / "scripts/install"
REPOSITORY = TOP / "scripts/repository"


def make_key(folder, passphrase=""):
    """A file with a new secret key."""
    need_packages("gnupg")
    folder.mkdir(mode=0o700, exist_ok=True)
    gpg = ["gpg", "--homedir", folder, "--batch", "--pinentry-mode", "loopback"]
    gpg += ["--passphrase", passphrase]
    try:
        run(*gpg, "--quick-generate-key", "vneuron's tests", "rsa2048", "sign")
        run(*gpg, "--armor", "--output", folder / "key", "--export-secret-keys")
    finally:
        run("gpgconf", "--homedir", folder, "--kill", "all")
    return folder / "key"


@pytest.fixture(scope="session")
def key(tmp_path_factory):
    return make_key(tmp_path_factory.mktemp("key") / "home")


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """A clone from a git URL, of a repository that holds the work tree as it is now."""
    folder = tmp_path_factory.mktemp("clone")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    git += [f"--git-dir={folder}/origin", f"--work-tree={TOP}"]
    run("git", "init", "--bare", folder / "origin")
    run(*git, "add", "--all", cwd=TOP)
    run(*git, "commit", "--message", "The work tree")
    run("git", "clone", f"file://{folder}/origin", folder / "vneuron")
    return folder / "vneuron"


def package(tree, kind, folder):
    output = run(tree / "scripts/package", kind, folder, timeout=1800).stdout
    return [Path(line) for line in output.splitlines()]


def package_next(clone, kind, folder):
    tree = shutil.copytree(clone, folder / "tree")
    (tree / "VERSION").write_text(NEXT + "\n")
    # Changed on both sides, a file is where a package manager would ask, or overwrite.
    for name in ("modprobe.conf", "vneuron.conf"):
        with (tree / "system" / name).open("a") as file:
            file.write("# A later thought.\n")
    return package(tree, kind, folder)


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture(scope="session")
def debs(clone, tmp_path_factory):
    return package(clone, "deb", tmp_path_factory.mktemp("debs"))


@pytest.fixture(scope="session")
def apt_repository(clone, debs, key, tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for files in (debs, package_next(clone, "deb", tmp_path_factory.mktemp("next"))):
        run(REPOSITORY, "--key", key, folder, *files)
    return folder


@pytest.fixture(scope="session")
def demo_data(tmp_path_factory):
    """The model, images and labels for classify.c, and the line that it must print for them."""
    need_packages("dataset-fashion-mnist")
    folder = tmp_path_factory.mktemp("data") / "demo"
    folder.mkdir()

    def read(name, header, count):
        data = gzip.decompress(Path(f"/usr/share/datasets/fashion-mnist/{name}").read_bytes())
        return np.frombuffer(data, "u1", count, header)

    images = read("t10k-images-idx3-ubyte.gz", 16, 50 * 784)
    labels = read("t10k-labels-idx1-ubyte.gz", 8, 50)
    images.tofile(folder / "images")
    labels.tofile(folder / "labels")
    shutil.copy(DEMO_MODEL, folder)
    shutil.copy(TOP / "userspace/examples/classify.c", folder)

    pixels = images.reshape(-1, 1, 28, 28).astype(np.float32) / 255
    session = onnxruntime.InferenceSession(DEMO_MODEL, providers=["CPUExecutionProvider"])
    expected = session.run(None, {"image": pixels})[0]
    np.save(folder / "x.npy", pixels)
    np.save(folder / "expected.npy", expected)
    pixels[0].tofile(folder / "one.raw")
    run(VNEURON, "compile", DEMO_MODEL, "-o", folder / "one.vneff", "--dim", "batch=1")
    (folder / "score").write_text(f"({(expected.argmax(1) == labels).sum()} of 50)")
    return folder


# In a copy of demo_data. The loader is told of no library: each way of installing sees to that.
RUN_DEMO = "vneuron run fashion.onnx --input image=x.npy --output probabilities=y.npy"
BUILD_CLASSIFY = """
    cc classify.c $(pkg-config --cflags --libs nrt) "$@" -o classify
    vneuron compile fashion.onnx -o fashion.vneff --dim batch=1
    ./classify fashion.vneff images labels | grep -F "$(cat score)"
"""


def traces_in(root):
    """What is left of vneuron in a root, besides its repository and the package manager's notes."""
    excused = re.compile(r"/(etc/(apt|yum|pki)|var/(lib/apt|cache|log)|usr/src/linux|root/\.rpmdb)")
    ours = re.compile(r"neuron|libnrt|/nrt\b|^/opt/.")
    files = {path for path in root.files() if ours.search(path) and not excused.match(path)}
    lists = [root / "etc/passwd", root / "etc/group", *root.path.glob("lib/modules/*/modules.dep")]
    return files | {str(file) for file in lists if "vneuron" in file.read_text()}


def assert_demo_is_right(answer, demo_data):
    """And removes the answer, so that it cannot serve twice."""
    expected = np.load(demo_data / "expected.npy")
    np.testing.assert_allclose(np.load(answer), expected, rtol=0, atol=1e-4 * expected.max())
    answer.unlink()
