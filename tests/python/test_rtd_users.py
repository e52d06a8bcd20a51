# SPDX-License-Identifier: MIT
"""What one client of neuron-rtd can reach of the host, and of another. These need root."""

import os
import struct
from functools import partial
from pathlib import Path

import pytest

import daemon as d
from daemon import assert_refused, assert_works
from rtd import shared, shared_object

pytestmark = pytest.mark.system

ALICE, BOB, STAFF = 60001, 60002, 60003


@pytest.fixture
def user(public):
    """Starts a daemon as root, and makes clients of it."""
    with d.serving("-g", f"unix:{public}/sock"):
        yield partial(d.as_user, public / "sock")


def test_the_socket_is_for_its_group_alone(user, public):
    assert (public / "sock").stat().st_mode & 0o777 == 0o660


def test_another_users_handles_are_as_good_as_absent(user, vneff):
    with user(ALICE) as alice, user(BOB) as bob, user(0) as root, alice.session() as session:
        group = alice.must("create_eg", nc_count=1).h_eg
        model, own = alice.load(vneff), bob.load(vneff)
        name, _ = alice.share(12)
        cookie = d.post(alice, model).cookie
        for response in [
            *(bob.call(method, h_nn=model) for method in ("start", "stop", "unload", "infer")),
            *(bob.call(method, cookie=cookie) for method in ("infer_wait", "infer_poll")),
            bob.call("infer_check_completion", cookie=[cookie]),
            bob.call("destroy_eg", h_eg=group),
            bob.try_load(vneff, h_eg=group),
            bob.call("create_eg", nc_count=1, session_id=session),
            bob.call("shm_unmap", path=name),
        ]:
            assert_refused(response, d.INVALID_HANDLE, "this user has no")
        assert_refused(
            bob.call("infer", h_nn=own, ifmap=[shared("x", name)]), d.BAD_INPUT, "not mapped"
        )
        assert [info.id for info in bob.call("List").models] == [own.id]

        bob.must("unload_all")
        assert_works(alice, model)
        assert d.holdings(root)[:2] == (2, 1)
        root.must("unload_all")
        assert d.holdings(alice)[:2] == (0, 0)


def deny_by_acl(path, uid):
    user, named, group, mask, other = 1, 2, 4, 0x10, 0x20
    entries = [(user, 6, -1), (named, 0, uid), (group, 4, -1), (mask, 4, -1), (other, 4, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(path, "system.posix_acl_access", acl)


def test_a_file_loads_only_if_the_client_could_read_it(user, public, vneff):
    def file(name, mode, uid=0, gid=STAFF):
        path = public / name
        path.write_bytes(vneff)
        os.chown(path, uid, gid)
        path.chmod(mode)
        return path

    (public / "closed").mkdir(0o700)
    (public / "link").symlink_to(file("secret", 0o600))
    os.mkfifo(public / "pipe", 0o666)
    deny_by_acl(file("listed", 0o644), BOB)
    readable = [file("open", 0o644), file("own", 0o400, BOB)]
    unreadable = [
        *(public / name for name in ("secret", "link", "pipe", "listed", "absent", ".")),
        *(file("closed/open", 0o644), file("staff", 0o640), file("not-own", 0o044, BOB)),
        *("/proc/self/status", "/dev/zero", "relative"),
    ]
    Path("relative").write_bytes(vneff)
    with user(BOB) as bob, user(ALICE, STAFF) as alice:
        for client, path in [*((bob, path) for path in readable), (alice, public / "staff")]:
            assert_works(client, client.load_items({"neff_file": str(path)}).h_nn)
        for path in unreadable:
            response = bob.load_items({"neff_file": str(path)})
            assert_refused(response, d.INVALID, "is no file that both this client and the daemon")


def test_a_client_in_a_container_cannot_name_what_is_hidden_from_it(user, public, vneff):
    (public / "host").mkdir()
    for name in ("host/model", "model"):
        (public / name).write_bytes(vneff)
    hide = f'mount -t tmpfs none {public}/host && mount -t tmpfs none /dev/shm && exec "$@"'
    with user(0, wrapper=["unshare", "--mount", "sh", "-c", hide, "sh"]) as contained:
        assert contained.load_items({"neff_file": f"{public}/model"}).status.code == d.OK
        hidden = contained.load_items({"neff_file": f"{public}/host/model"})
        assert_refused(hidden, d.INVALID, "is no file")
        with shared_object(12, 0o600) as (name, _):
            assert_refused(contained.call("shm_map", path=name, mmap_prot=1), d.INVALID, "0666")


def test_shared_memory_maps_only_as_the_client_could(user):
    with user(BOB) as bob:
        for mode, protection, code in [(0o600, 1, 2), (0o644, 3, 2), (0o644, 1, 0), (0o666, 3, 0)]:
            with shared_object(12, mode) as (name, _):
                assert bob.call("shm_map", path=name, mmap_prot=protection).status.code == code


def test_over_tcp_there_are_no_files_and_only_shared_memory_that_is_for_all(public, vneff):
    (public / "model").write_bytes(vneff)
    with d.serving("-g", "0") as client, shared_object(12, 0o660) as (name, _):
        assert client.daemon.address.startswith("127.0.0.1:")
        response = client.load_items({"neff_file": f"{public}/model"})
        assert_refused(response, d.INVALID, "send the model's bytes")
        assert_refused(client.call("shm_map", path=name, mmap_prot=1), d.INVALID, "mode 0666")

        link = Path(f"/dev/shm{name}-link")
        link.symlink_to(public / "model")
        try:
            for fields, says in [
                ({"path": f"{name}-link"}, "is no file"),
                ({"path": f"/../..{public}/model"}, "no name for shm_open"),
                ({"path_hugetlb": {"path": f"{public}/model"}}, "not on a hugetlbfs"),
            ]:
                assert_refused(client.call("shm_map", mmap_prot=1, **fields), d.INVALID, says)
        finally:
            link.unlink()
