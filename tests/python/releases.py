# SPDX-License-Identifier: MIT
"""Packages of this version and of a pretended next one, in signed repositories on loopback."""

import re
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support import TOP, VERSION, need_packages, run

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
def web_server(folder):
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


def traces_in(root):
    """What is left of vneuron in a root, besides its repository and the package manager's notes."""
    excused = re.compile(r"/(etc/(apt|yum|pki)|var/(lib/apt|cache|log)|usr/src/linux|root/\.rpmdb)")
    ours = re.compile(r"neuron|libnrt|/nrt\b|^/opt/.")
    files = {path for path in root.files() if ours.search(path) and not excused.match(path)}
    lists = [root / "etc/passwd", root / "etc/group", *root.path.glob("lib/modules/*/modules.dep")]
    return files | {str(file) for file in lists if "vneuron" in file.read_text()}
