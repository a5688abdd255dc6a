"""tails.py MODEL CAUSE FOLDER ADDRESS: an HTTP server with a planted tail.

A request for /slow meets the cause. With "-stall" after the cause's name, a background task does
instead, twice a second.
"""

import asyncio
import contextlib
import os
import queue
import selectors
import socket
import socketserver
import subprocess
import sys
import threading
import time

model, planted, folder, address = sys.argv[1:]
cause = planted.removesuffix("-stall")
REPLY = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
DELAY = 0.04
log = os.open(folder + "/audit.log", os.O_WRONLY | os.O_CREAT)
state = os.urandom(64) * (1 << 18) if cause == "save" else b""
cache_lock = threading.Lock()
peers = threading.local()


def flush_log():
    for _ in range(8):
        os.pwrite(log, bytes(1 << 18), 0)
        os.fdatasync(log)


def save_state():
    os.pwrite(log, state, 0)
    os.fdatasync(log)


def back_off():
    time.sleep(DELAY)


def render_report():
    end = time.perf_counter() + DELAY
    while time.perf_counter() < end:
        sum(range(200))


def refresh_cache():
    with cache_lock:
        time.sleep(DELAY)


def load_items(request):
    if not hasattr(peers, "socket"):
        peers.socket = socket.create_connection(("127.0.0.1", peer_port))
    peers.socket.sendall(request)
    peers.socket.recv(99)


def crowd_out():
    hog.stdin.write(b"\n")


causes = {"sync": flush_log, "sleep": back_off, "compute": render_report}
causes |= {"lock": refresh_cache, "cpu": crowd_out, "save": save_state}


def handle(request):
    if cause == "peer":
        load_items(request)
    elif b"/slow" in request:
        causes[cause]()
    with cache_lock:
        return REPLY


def stall():
    while True:
        time.sleep(0.5)
        causes[cause]()


async def run_loop():
    async def answer(reader, writer):
        peer = (
            await asyncio.open_connection("127.0.0.1", peer_port)
            if cause == "peer"
            else None
        )
        while request := await reader.read(999):
            if peer:
                peer[1].write(request)
            writer.write(await peer[0].read(99) if peer else handle(request))

    await asyncio.start_server(answer, sock=listener)
    while True:
        await asyncio.sleep(0.5)
        if planted != cause:
            causes[cause]()


def converse(client):
    while request := client.recv(999):
        client.sendall(handle(request))


def run_pool():
    jobs = queue.SimpleQueue()

    def work():
        while True:
            client, request = jobs.get()
            with contextlib.suppress(OSError):
                client.sendall(handle(request))

    def receive(client):
        with contextlib.suppress(ConnectionResetError):
            return client.recv(999)

    for _ in range(4):
        threading.Thread(target=work).start()
    selector = selectors.DefaultSelector()
    selector.register(listener, selectors.EVENT_READ)
    while True:
        for key, _ in selector.select():
            if key.fileobj is listener:
                selector.register(listener.accept()[0], selectors.EVENT_READ)
            elif request := receive(key.fileobj):
                jobs.put((key.fileobj, request))
            else:
                selector.unregister(key.fileobj).fileobj.close()


class ScanTable(socketserver.BaseRequestHandler):
    def handle(self):
        while request := self.request.recv(999):
            if b"/slow" in request:
                back_off()
            self.request.sendall(REPLY)


if cause == "peer":
    peer = socketserver.ThreadingTCPServer(("127.0.0.1", 0), ScanTable)
    peer_port = peer.server_address[1]
    if os.fork() == 0:
        with open("/proc/self/comm", "w") as name:
            name.write("database")
        peer.serve_forever()
    peer.server_close()
if cause == "cpu":
    # The hog shares the server's CPU, and the server runs only when that is idle.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    spin = "while read -r; do timeout 0.04 md5sum /dev/zero; done"
    hog = subprocess.Popen(["bash", "-c", spin], stdin=subprocess.PIPE, bufsize=0)
    threading.Thread(target=stall).start()
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
elif planted != cause and model != "loop":
    threading.Thread(target=stall).start()

if address.isdigit():
    listener = socket.create_server(("127.0.0.1", int(address)))
else:
    listener = socket.create_server(address, family=socket.AF_UNIX)
print("ready", flush=True)
if model == "loop":
    asyncio.run(run_loop())
if model == "pool":
    run_pool()
while True:
    with listener.accept()[0] as accepted:
        client = accepted.dup()
    if model == "threads":
        threading.Thread(target=converse, args=(client,)).start()
    elif os.fork() == 0:
        converse(client)
        os._exit(0)
    else:
        client.close()
