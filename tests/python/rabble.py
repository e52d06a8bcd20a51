# SPDX-License-Identifier: MIT
"""Usage: rabble.py VNEFF SHARED_MODEL SEED DEATHS

Keeps 200 processes at the daemon, and stops and kills them at random. Each checks its answers.
It fails if any was wrong, or unless more than DEATHS were right.
"""

import os
import random
import signal
import struct
import sys
import time
import traceback
from pathlib import Path

from google.protobuf.message_factory import GetMessageClass

from raw_client import RawClient, framed
from rtd import inline, methods, shared, shared_object
from support import PREFIX, eventually

CLIENTS = 200
QUEUE_FULL, RESOURCE_NC = 7, 9
PATIENCE = {"model_params": {"timeout": {"data": 600}}}
METHODS = methods(PREFIX)
RIGHT_ANSWERS = os.open("right-answers", os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND)
VNEFF, SHARED_MODEL = Path(sys.argv[1]).read_bytes(), {"id": int(sys.argv[2])}


def path_of(name):
    return f"/{METHODS[name].containing_service.full_name}/{name}"


def encoded(name, *requests):
    kind = GetMessageClass(METHODS[name].input_type)
    return b"".join(framed(kind(**fields).SerializeToString()) for fields in requests)


class Member(RawClient):
    def ask(self, name, *requests, allowed=()):
        status, body = self.call(path_of(name), encoded(name, *requests))
        response = GetMessageClass(METHODS[name].output_type).FromString(body)
        assert status == 0 and response.status.code in (0, *allowed), (name, status, response)
        return None if response.status.code else response

    def begin(self):
        stream = self.open(path_of("session_monitor"), end=False)
        self.pump_until(lambda: self.data[stream])
        kind = GetMessageClass(METHODS["session_monitor"].output_type)
        session = {"session_id": kind.FromString(self.data[stream][5:]).session_id}
        items = session, PATIENCE, {"neff_size": len(VNEFF)}, {"neff_chunk": {"chunk": VNEFF}}
        loaded = self.ask("load", *items, allowed=[RESOURCE_NC])
        self.model = loaded.h_nn if loaded else SHARED_MODEL
        # Killed within this block, it would leave the object behind.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        with shared_object(12) as (self.name, self.memory):
            self.ask("shm_map", {"path": self.name, "mmap_prot": 3, **session})
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])

    def request(self):
        self.x = [random.randrange(1 << 20) for _ in range(3)]
        return {"h_nn": self.model, "ifmap": [inline("x", struct.pack("3f", *self.x))]}

    def check(self, answer):
        assert answer == struct.pack("3f", *(2 * value for value in self.x))
        os.write(RIGHT_ANSWERS, b".")

    def infer(self):
        if response := self.ask("infer", self.request(), allowed=[QUEUE_FULL]):
            self.check(response.ofmap[0].buf)

    def post_and_wait(self):
        request = self.request() | {"shm_ofmap": [shared("double", self.name)]}
        if response := self.ask("infer_post", request, allowed=[QUEUE_FULL]):
            self.ask("infer_wait", {"cookie": response.cookie})
            self.check(self.memory[:])

    def post_and_forget(self):
        self.ask("infer_post", self.request(), allowed=[QUEUE_FULL])

    def cancel(self):
        self.http.reset_stream(self.open(path_of("infer"), encoded("infer", self.request()), False))

    def stall_in_a_load(self):
        body = encoded("load", {"neff_size": 1 << 30}, {"neff_chunk": {"chunk": VNEFF}})
        if self.http.open_outbound_streams < 8:
            self.open(path_of("load"), body[: random.randrange(len(body))], end=False)

    def send_nonsense(self):
        name = random.choice(["infer_post", "infer_stream", "load", "shm_map", "read_nc_counters"])
        junk = random.randbytes(random.randrange(40))
        self.call(path_of(name), random.choice([junk, framed(junk)]))

    def spoil_a_connection(self):
        with RawClient() as other:
            other.open(path_of("infer"), encoded("infer", self.request()))
            data = bytearray(other.http.data_to_send())
            data[random.randrange(len(data))] = random.randrange(256)
            other.socket.sendall(data[: random.randrange(len(data) + 20)])


def live():
    member = Member()
    member.begin()
    work = [member.infer, member.post_and_wait] * 3 + [member.post_and_forget, member.cancel]
    mischief = [member.stall_in_a_load, member.send_nonsense, member.spoil_a_connection]
    while True:
        random.choice(work + mischief)()
        time.sleep(random.random() / 10)


def spawn():
    seed = random.random()
    if pid := os.fork():
        return pid
    try:
        random.seed(seed)
        live()
    finally:
        traceback.print_exc()
        os._exit(1)


def kill(pid):
    """SIGTERM ends it as abruptly as SIGKILL would. True if nothing else had."""
    os.kill(pid, signal.SIGTERM)
    os.kill(pid, signal.SIGCONT)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGTERM


def main():
    random.seed(sys.argv[3])
    members, clean = [spawn() for _ in range(CLIENTS)], True
    for _ in range(int(sys.argv[4])):
        os.kill(random.choice(members), random.choice([signal.SIGSTOP, *[signal.SIGCONT] * 3]))
        clean &= kill(members.pop(random.randrange(CLIENTS)))
        members.append(spawn())
        time.sleep(0.01)
    try:
        eventually(lambda: os.fstat(RIGHT_ANSWERS).st_size > int(sys.argv[4]), 300)
    finally:
        endings = [kill(pid) for pid in members]
    sys.exit(not (all(endings) and clean))


main()
