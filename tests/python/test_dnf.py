# SPDX-License-Identifier: MIT
"""scripts/install under dnf 4 and dnf5, with empty rpms that install on any system."""

import pytest

from releases import INSTALL, REPOSITORY, make_key, web_server
from roots import Root
from support import need_packages, run

pytestmark = pytest.mark.full

SPEC = """Name: {name}
Version: {version}
Release: 1
Summary: A stand-in
License: MIT
BuildArch: noarch
Requires: vneuron-libs = {version}
%description
%files
"""
NAMES = "vneuron-aws-compat vneuron-daemon vneuron-dkms vneuron-libs vneuron-tools python3-vneuron"
PREPARE = """
    ln -s "$(command -v "$1")" /usr/local/bin/dnf && ln -s /bin/true /usr/local/bin/vneuron
    mkdir -p /etc/dnf/vars && echo 1 >/etc/dnf/vars/releasever
    # Debian enables this plugin, which fails without a repository of its own.
    rm -f /etc/dnf/libdnf5-plugins/local.conf
"""
INSTALL_WITH_DNF = 'PATH=/usr/local/bin:$PATH /root/install --manager dnf --repository "$@"'


@pytest.fixture(scope="module")
def url(key, tmp_path_factory):
    need_packages("rpm")
    work, folder = tmp_path_factory.mktemp("rpms"), tmp_path_factory.mktemp("repository")
    for name in NAMES.split():
        for version in ("1.0", "2.0"):
            (work / "spec").write_text(SPEC.format(name=name, version=version))
            run("rpmbuild", "-bb", "--define", f"_topdir {work}", work / "spec")
    run(REPOSITORY, "--key", key, folder, *work.glob("RPMS/*/*.rpm"))
    with web_server(folder) as address:
        yield address


@pytest.mark.parametrize(("system", "dnf"), [("container", "dnf"), ("unstable-container", "dnf5")])
def test_it_refuses_pins_upgrades_and_goes_back(url, system, dnf, tmp_path):
    def install(*options):
        root.sh(INSTALL_WITH_DNF, url, *options)
        return set(root.sh('rpm -q --qf "%{version} " "$@"', *NAMES.split()).stdout.split())

    def refusal(*options):
        result = root.sh(INSTALL_WITH_DNF, url, *options, check=False)
        assert result.returncode and not (root / "etc/yum.repos.d/vneuron.repo").exists()
        return result.stderr

    with Root(system, tmp_path / "root") as root:
        root.install(dnf, "curl", "gnupg", "rpm")
        root.put(INSTALL, "root")
        root.sh(PREPARE, dnf)
        root.put(make_key(tmp_path / "stranger"), "root")
        root.sh("gpg --batch --import /root/key && gpg --armor --export >/root/stranger.asc")

        assert "is not signed with that key" in refusal("--key", "/root/stranger.asc")
        assert "no version 9; it has 1.0 2.0" in refusal("--version", "9")
        assert install("--version", "1.0") == {"1.0"}
        assert install("--version", "1.0") == {"1.0"}
        assert install() == {"2.0"}
        assert install("--version", "1.0") == {"1.0"}
