# SPDX-License-Identifier: MIT
"""Usage: unshare --mount stalling_fs.py FOLDER CONTENTS

Mounts two FUSE file systems, which go when it ends. FOLDER/dead never reads a request, and a
process that waits for it can be killed. In FOLDER/stalling every name is a file like CONTENTS, but
one that is named after a request never gets that answered, and its caller outlasts SIGKILL.
It prints "mounted", and then each such request. The file "failing" gives EIO when it is read.
"""

import ctypes
import errno
import os
import stat
import struct
import sys
from pathlib import Path

FOLDER, CONTENTS = Path(sys.argv[1]), Path(sys.argv[2]).read_bytes()
# From <linux/fuse.h>.
REQUESTS = {
    1: "lookup",
    3: "getattr",
    14: "open",
    15: "read",
    17: "statfs",
    25: "flush",
    26: "init",
}
NEED_NO_ANSWER = {2, 36, 42}
ROOT, PARALLEL_DIROPS, DIRECT_IO, HEADER_SIZE = 1, 1 << 18, 1, 40

names = [None, "/"]


def mount(name):
    (FOLDER / name).mkdir()
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(b"test", bytes(FOLDER / name), b"fuse", ctypes.c_ulong(0), options):
        raise OSError(ctypes.get_errno(), "cannot mount")
    return device


def attributes(node):
    mode = stat.S_IFDIR | 0o755 if node == ROOT else stat.S_IFREG | 0o666
    return struct.pack("=QQ44xII20x", node, len(CONTENTS), mode, 1)


def answer(request, node, body):
    """An errno, and the bytes that follow it."""
    match request:
        case "init":
            return 0, struct.pack("=4I4xI40x", 7, 31, 0, PARALLEL_DIROPS, 4096)
        case "lookup":
            return 0, struct.pack("=Q32x", node) + attributes(node)
        case "getattr":
            return 0, bytes(16) + attributes(node)
        case "open":
            return 0, struct.pack("=QI4x", 0, DIRECT_IO)
        case "read" if names[node] == "failing":
            return errno.EIO, b""
        case "read":
            offset, size = struct.unpack_from("=8xQI", body)
            return 0, CONTENTS[offset : offset + size]
        case "statfs":
            return 0, bytes(80)
        case "flush":
            return 0, b""
    return errno.ENOSYS, b""


def serve(device):
    while True:
        message = os.read(device, 1 << 20)
        opcode, unique, node = struct.unpack_from("=4xIQQ", message)
        request, body = REQUESTS.get(opcode), message[HEADER_SIZE:]
        if request == "lookup":
            if (name := body.rstrip(b"\0").decode()) not in names:
                names.append(name)
            node = names.index(name)
        if request and request == names[node]:
            print(request, flush=True)
        elif opcode not in NEED_NO_ANSWER:
            error, data = answer(request, node, body)
            os.write(device, struct.pack("=IiQ", 16 + len(data), -error, unique) + data)


mount("dead")
stalling = mount("stalling")
print("mounted", flush=True)
serve(stalling)
