# SPDX-License-Identifier: MIT
"""gRPC over bare HTTP/2, for what a stock client would never send."""

import socket
import struct
from collections import defaultdict

import h2.connection
import h2.events

GRPC = (("content-type", "application/grpc"),)


def framed(message):
    return struct.pack(">BI", 0, len(message)) + message


class RawClient:
    def __init__(self, path="rtd.sock"):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(path)
        self.socket.settimeout(120)
        self.http = h2.connection.H2Connection()
        self.http.initiate_connection()
        self.data, self.statuses, self.headers = defaultdict(bytes), {}, {}
        self.grants_window = True

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()

    def open(self, path, body=b"", end=True, metadata=GRPC):
        """Only queues it."""
        stream = self.http.get_next_available_stream_id()
        headers = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "localhost"}
        self.http.send_headers(stream, [*headers.items(), *metadata])
        self.http.send_data(stream, body, end_stream=end)
        return stream

    def flush(self):
        self.socket.sendall(self.http.data_to_send())

    def pump_until(self, condition):
        while self.flush() or not condition():
            received = self.socket.recv(65536)
            if not received:
                raise ConnectionResetError
            for event in self.http.receive_data(received):
                if isinstance(event, h2.events.DataReceived):
                    self.data[event.stream_id] += event.data
                    if self.grants_window:
                        self.http.acknowledge_received_data(len(event.data), event.stream_id)
                elif isinstance(event, h2.events.ResponseReceived):
                    self.headers = dict(event.headers)
                elif isinstance(event, h2.events.TrailersReceived):
                    self.statuses[event.stream_id] = int(dict(event.headers)[b"grpc-status"])
                elif isinstance(event, h2.events.StreamReset):
                    self.statuses.setdefault(event.stream_id, event.error_code.name)

    def call(self, path, body, end=True, metadata=GRPC):
        """Its gRPC status, and its response, whose headers are left in `headers`."""
        stream = self.open(path, body, end, metadata)
        self.pump_until(lambda: stream in self.statuses)
        return self.statuses.pop(stream), self.data.pop(stream, b"")[5:]
