# SPDX-License-Identifier: MIT
"""scripts/install and scripts/repository. test_debs.py and test_rpms.py use them in earnest."""

import pytest

from releases import INSTALL, NEXT, REPOSITORY, make_key, web_server
from roots import Root
from support import TOP, VERSION, run


def test_the_changelog_is_for_this_version():
    assert (TOP / "debian/changelog").read_text().startswith(f"vneuron ({VERSION}) ")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "give the repository"),
        (["--repository"], "--repository needs a value"),
        (["--repository=/r", "--version="], "--version needs a value"),
        (["--repository", "relative/path"], "give an http, https or file URL"),
        (["--repository", "/r\ndeb http://127.0.0.1/"], "give an http, https or file URL"),
        (["--repository", "/r", "--version", "1\n2"], "give one like 1.2.0"),
        (["--repository", "/r", "--profile", "a/b"], "give one like inf1.xlarge"),
        (["--repository", "/r", "--hugepages", "-1"], "give a number of pages"),
        (["--repository", "/r", "--manager", "pacman"], "give apt or dnf"),
        (["--repository", "/r", "--hugepage", "1"], "unknown option '--hugepage'"),
    ],
)
def test_install_refuses_bad_options(arguments, complaint):
    result = run(INSTALL, *arguments, check=False)
    assert result.returncode == 1 and complaint in result.stderr


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_a_script_that_sources_install_goes_on_unchanged(shell):
    script = """
        set -u; IFS=:; state() { set +o; umask; echo "$IFS $PATH ${repository-} $*"; }
        before=$(state "$@"); VNEURON_REPOSITORY=nowhere
        . "$0"
        echo "status $?"; [ "$before" = "$(state "$@")" ] && ! type fail >/dev/null 2>&1
    """
    result = run(shell, "-c", script, INSTALL, *(["not-for-it"] if shell == "bash" else []))
    assert result.stdout == "status 1\n" and "the repository is 'nowhere'" in result.stderr


def tiny_deb(folder, version):
    (folder / "DEBIAN").mkdir(parents=True)
    control = (
        f"Package: tiny\nVersion: {version}\nArchitecture: all\nMaintainer: a\nDescription: b\n"
    )
    (folder / "DEBIAN/control").write_text(control)
    run("dpkg-deb", "--build", folder)
    return folder.with_suffix(".deb")


@pytest.mark.system
def test_a_repository_grows_and_a_failure_leaves_it_whole(tmp_path):
    key, folder = make_key(tmp_path / "home", "secret"), tmp_path / "a repository"
    (tmp_path / "right").write_text("secret\n")
    (tmp_path / "wrong").write_text("guess\n")
    (tmp_path / "broken.deb").write_text("no deb")

    def add(deb, key=key, passphrase="right"):
        options = ["--key", key, "--passphrase-file", tmp_path / passphrase]
        return run(REPOSITORY, *options, folder, deb, check=False)

    def contents():
        return {path: path.read_bytes() for path in tmp_path.glob("a repo*/**/*") if path.is_file()}

    debs = [tiny_deb(tmp_path / version, version) for version in "12"]
    assert [add(deb).returncode for deb in debs] == [0, 0]
    assert (folder / "apt/Packages").read_text().count("Package: tiny") == 2
    before = contents()
    assert not any(b"PRIVATE" in data for data in before.values())

    assert "is not a whole deb" in add(tmp_path / "broken.deb").stderr
    assert "Bad passphrase" in add(debs[0], passphrase="wrong").stderr
    assert "gives 0 secret keys" in add(debs[0], key=folder / "vneuron.asc").stderr
    assert contents() == before
    result = run(REPOSITORY, "--key", key, tmp_path, debs[0], check=False)
    assert "something other than a repository" in result.stderr


@pytest.mark.full
def test_install_in_a_container(apt_repository, tmp_path):
    def install(*options):
        return root.sh('. /root/install --no-module --repository "$@"', url, *options, check=False)

    def version():
        return root.sh("vneuron --version").stdout.split()[-1]

    with Root("container", tmp_path / "root") as root, web_server(apt_repository) as url:
        root.put(INSTALL, "root")
        other = make_key(tmp_path / "other")
        run("gpg", "--homedir", other.parent, "--armor", "-o", root / "root/other", "--export")
        assert "is not signed with that key" in install("--key", "/root/other").stderr
        assert "has no version 9; it has" in install("--version", "9").stderr
        assert not list(root.path.glob("etc/apt/*/vneuron*"))

        assert "ok    inference" in install("--profile", "trn1.2xlarge").stdout
        assert version() == NEXT
        for _ in range(2):
            assert install("--version", VERSION, "--profile", "inf2.xlarge").returncode == 0
        root.sh("apt-get upgrade -y libvneuron1")
        assert version() == VERSION
        settings = (root / "etc/vneuron.conf").read_text()
        assert [line for line in settings.splitlines() if line.startswith("p")] == [
            "profile = inf2.xlarge"
        ]
        assert "trn1.32xlarge" in install("--version", VERSION, "--profile", "inf9").stderr
        assert (root / "etc/vneuron.conf").read_text() == settings
