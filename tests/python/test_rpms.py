# SPDX-License-Identifier: MIT
"""The rpms, under Debian's dnf and rpm. One more rpm tells those what Debian has installed."""

import pytest

from demo import BUILD_CLASSIFY, RUN_DEMO, assert_demo_is_right
from releases import INSTALL, NEXT, REPOSITORY, package, package_next, traces_in, web_server
from roots import Root
from support import TOP, VERSION, need_packages, run

pytestmark = pytest.mark.full

DEBIANS = """curl dkms dnf gcc gnupg libc6-dev libdrm2 libevent-pthreads-2.1-7 libjansson4
    libmicrohttpd12 libncursesw6 libnghttp2-14 libprotobuf-c1 libzip4 make pkgconf python3-numpy
    rpm"""
SPEC = """Name: debian
Version: 12
Release: 1
Summary: What Debian has installed
License: MIT
Provides: system-release(releasever) = 12
{provides}
%description
%files
"""
INSTALL_WITH_DNF = '/root/install --manager dnf --repository "$@"'


@pytest.fixture(scope="module")
def repository(clone, key, tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    rpms = package(clone, "rpm", tmp_path_factory.mktemp("rpms"))
    rpms += package_next(clone, "rpm", tmp_path_factory.mktemp("next"))
    run(REPOSITORY, "--key", key, folder, *rpms)
    return folder


def test_rpmlint_finds_no_error(repository, tmp_path):
    need_packages("rpmlint")
    home = {"HOME": str(tmp_path)}
    run("rpm", "--import", repository / "vneuron.asc", env=home)
    rpms = repository.glob(f"yum/*-{VERSION}-*.rpm")
    report = run("rpmlint", "--rpmlintrc", TOP / "rpm/vneuron.rpmlintrc", *rpms, env=home).stdout
    assert "7 packages and 0 specfiles checked; 0 errors" in report


def describe_debian(repository, folder):
    needs = run("rpm", "-qp", "--nosignature", "--requires", *repository.glob("yum/*.rpm")).stdout
    own = ("vneuron", "libnrt", "rpmlib")
    outside = {need for need in needs.splitlines() if not any(word in need for word in own)}
    provides = "\n".join(f"Provides: {need}" for need in sorted(outside))
    (folder / "debian.spec").write_text(SPEC.format(provides=provides))
    run("rpmbuild", "-bb", "--define", f"_topdir {folder}", folder / "debian.spec")
    return next(folder.glob("RPMS/*/*.rpm"))


def test_dnf_installs_upgrades_and_removes_them(repository, demo_data, tmp_path):
    def state():
        return root.sh("rpm -q --qf '%{version} ' vneuron-libs; dkms status").stdout

    with Root("server", tmp_path / "root") as root, web_server(repository) as url:
        root.install(*DEBIANS.split())
        root.put(describe_debian(repository, tmp_path), "root")
        root.put(INSTALL, "root")
        root.put(demo_data, "home")
        root.sh("rpm -i /root/debian-*.rpm && echo /usr/lib64 >/etc/ld.so.conf.d/lib64.conf")

        result = root.sh(INSTALL_WITH_DNF, url, "--version", "9", check=False)
        assert result.returncode and f"it has {VERSION} {NEXT}" in result.stderr
        assert not (root / "etc/yum.repos.d/vneuron.repo").exists()

        root.sh(INSTALL_WITH_DNF, url, "--version", VERSION, "--profile", "inf2.24xlarge")
        assert state().startswith(f"{VERSION} vneuron/{VERSION}, 6.12") and "installed" in state()
        root.sh("id vneuron && /opt/aws/neuron/bin/neuron-ls | grep inf2.24xlarge")
        root.sh("python3 -c 'import vneuron; assert len(vneuron.devices()) == 6'")
        root.sh(f"cd /home/demo && {RUN_DEMO}")
        assert_demo_is_right(root / "home/demo/y.npy", demo_data)
        root.sh(f"cd /home/demo; export PKG_CONFIG_PATH=/usr/lib64/pkgconfig; {BUILD_CLASSIFY}")

        root.sh(INSTALL_WITH_DNF, url)
        assert state().startswith(f"{NEXT} vneuron/{NEXT}, 6.12") and state().count("\n") == 1
        assert "profile=inf2.24xlarge" in (root / "etc/modprobe.d/vneuron.conf").read_text()
        # The same version's preun runs after its post.
        root.sh("dnf -y reinstall vneuron-dkms && id vneuron")
        assert "installed" in state()

        root.sh("dnf -y remove 'vneuron-*' && rm -r /tmp/vneuron-0")
        edited = ["/etc/modprobe.d/vneuron.conf", "/etc/vneuron.conf"]
        kept = {file + suffix for file in edited for suffix in (".rpmsave", ".rpmnew")}
        assert {path for path in traces_in(root) if "/dnf/" not in path} == kept
