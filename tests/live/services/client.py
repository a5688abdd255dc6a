"""client.py PROTOCOL ADDRESS [OPTION=VALUE...]: makes requests, and prints its own timing of them.

It connects, prints "ready", and starts at a line of input. It keeps its connections open until the
input ends. Each connection has a thread, and pauses at random between requests.
"""

import json
import math
import random
import socket
import ssl
import struct
import sys
import threading
import time
from ctypes import addressof, create_string_buffer

protocol, address = sys.argv[1:3]
options = {"count": 1000, "connections": 1, "pause_us": 1000, "slow_every": 0}
options |= {"reconnects": 0, "loses": 0, "slow_path": "/slow"}
for word in sys.argv[3:]:
    key, value = word.split("=")
    options[key] = type(options[key])(value)

SO_ATTACH_FILTER, SO_DETACH_FILTER, BPF_RET = 26, 27, 6
DROP_ALL = create_string_buffer(struct.pack("HBBI", BPF_RET, 0, 0, 0))


def read_until(server, is_whole):
    reply = b""
    while not is_whole(reply):
        part = server.recv(1 << 16)
        assert part, reply
        reply += part
    return reply


def is_whole_response(reply):
    head, gap, body = reply.partition(b"\r\n\r\n")
    _, has_length, length = head.lower().partition(b"content-length:")
    if gap and has_length:
        return len(body) >= int(length.split()[0])
    return body.endswith(b"0\r\n\r\n")


def is_ready_for_query(reply):
    return reply.endswith(b"Z\0\0\0\5I")


def request_of(is_slow):
    if protocol == "redis":
        return b"DEBUG SLEEP 0.002\r\n" if is_slow else b"PING\r\n"
    if protocol == "postgres":
        query = b"select pg_sleep(0.002)\0" if is_slow else b"select 1\0"
        return b"Q" + struct.pack("!I", 4 + len(query)) + query
    path = options["slow_path"] if is_slow else "/"
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


is_whole = {
    "redis": lambda reply: reply.endswith(b"\r\n"),
    "postgres": is_ready_for_query,
}.get(protocol, is_whole_response)


def connect():
    if not address.isdigit():
        server = socket.socket(socket.AF_UNIX)
        server.connect(address)
        return server
    server = socket.create_connection(("127.0.0.1", int(address)))
    if protocol == "https":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        server = context.wrap_socket(server)
    if protocol == "postgres":
        start = struct.pack("!I", 3 << 16) + b"user\0postgres\0\0"
        server.sendall(struct.pack("!I", 4 + len(start)) + start)
        read_until(server, is_ready_for_query)
    return server


def ask(server, is_slow):
    loses = is_slow and options["loses"]
    request = request_of(is_slow and not loses)
    if loses:
        program = struct.pack("HP", 1, addressof(DROP_ALL))
        server.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)
    start = time.perf_counter_ns()
    server.sendall(request)
    if loses:
        time.sleep(0.02)
        server.setsockopt(socket.SOL_SOCKET, SO_DETACH_FILTER, 0)
    reply = b""
    while not is_whole(reply):
        part = server.recv(1 << 16)
        end = time.perf_counter_ns()
        assert part, reply
        reply += part
    return end - start


def converse(server, numbers):
    for number in numbers:
        time.sleep(random.expovariate(1) * options["pause_us"] / 1e6)
        is_slow = options["slow_every"] and number % options["slow_every"] == 0
        if options["reconnects"]:
            with connect() as fresh:
                times.append(ask(fresh, is_slow))
        else:
            times.append(ask(server, is_slow))


times = []
servers = [
    None if options["reconnects"] else connect() for _ in range(options["connections"])
]
for server in filter(None, servers):
    for _ in range(20):
        ask(server, False)
print("ready", flush=True)
sys.stdin.readline()
numbers = iter(range(1, options["count"] + 1))
threads = [
    threading.Thread(target=converse, args=(server, numbers)) for server in servers
]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
times.sort()
timing = {f"p{p}_ns": times[math.ceil(p * len(times) / 100) - 1] for p in (50, 99)}
print(json.dumps({"count": len(times), **timing}), flush=True)
sys.stdin.read()
