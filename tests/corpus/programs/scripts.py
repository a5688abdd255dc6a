"""Python programs with one thing wrong, or cured.

usage: scripts.py NAME sick|cured SECONDS
Each is a generator that yields once for each unit of work. The count of those is printed.
"""

import fcntl
import http.client
import http.server
import mmap
import os
import random
import resource
import select
import socket
import sqlite3
import subprocess
import sys
import threading
import time


def in_child(work):
    """Runs it in another process, which ends with this one."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        os.close(writer)
        threading.Thread(target=work, daemon=True).start()
        os.read(reader, 1)
        os._exit(0)


def sqlite_commits(sick):
    database = sqlite3.connect("orders.db")
    database.execute("create table if not exists orders(item)")
    while True:
        for _ in range(1 if sick else 20000):
            database.execute("insert into orders values(random())")
            yield
        database.commit()


def sync_log(sick):
    log = os.open("audit.log", os.O_WRONLY | os.O_CREAT | (os.O_DSYNC if sick else 0))
    while True:
        os.pwrite(log, b"x" * 4096, 4096 * random.randrange(256))
        sum(range(1000))
        yield


def http_pieces(sick):
    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = not sick

        def do_GET(self):
            self.send_response_only(200)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"ok")

    server = http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler)
    in_child(server.serve_forever)
    client = http.client.HTTPConnection(*server.server_address)
    while True:
        client.request("GET", "/")
        client.getresponse().read()
        yield


def upstream(port, delay):
    listener = socket.create_server(("127.0.0.1", port))

    def serve():
        connection = listener.accept()[0]
        while connection.recv(100):
            time.sleep(delay)
            connection.send(b"answer")

    in_child(serve)
    return socket.create_connection(listener.getsockname())


def three_upstreams(sick):
    slow = upstream(int(os.environ["PORT"]), 0.02 if sick else 0)
    peers = [upstream(0, 0), slow, upstream(0, 0)]
    while True:
        for peer in peers:
            peer.send(b"question")
            peer.recv(100)
        sum(range(20000))
        yield


def zero_timeout(sick):
    reader, writer = os.pipe()

    def tick():
        while True:
            time.sleep(0.01)
            os.write(writer, b"x")

    in_child(tick)
    events = select.epoll()
    events.register(reader, select.EPOLLIN)
    while True:
        if events.poll(0 if sick else -1):
            os.read(reader, 1)
            yield


def hung_up(sick):
    reader, writer = os.pipe()
    os.close(writer)
    events = select.poll()
    events.register(reader)
    while True:
        end = time.monotonic() + 0.05
        while time.monotonic() < end:
            if events.poll(50) and not os.read(reader, 100) and not sick:
                events.unregister(reader)
        yield


def naps(sick):
    done = threading.Event()

    def tick():
        while True:
            time.sleep(0.02)
            done.set()

    threading.Thread(target=tick, daemon=True).start()
    while True:
        while sick and not done.is_set():
            time.sleep(0.00001)
        done.wait()
        done.clear()
        yield


def settings_file(sick):
    with open("settings.ini", "w") as settings:
        settings.write("limit = 5\n")
    text = None
    while True:
        if sick or not text:
            with open("settings.ini", "rb") as settings:
                text = settings.read()
        sum(range(100))
        yield


def search_path(sick):
    folders = [f"/usr/lib/absent/{number}" for number in range(100 if sick else 0)]
    names = [f"{folder}/sh" for folder in folders] + ["/bin/sh"]
    known = None
    while True:
        if sick or not known:
            known = next(name for name in names if os.access(name, os.X_OK))
        yield


def close_everything(sick):
    limit = min(10000, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    while True:
        if os.fork() == 0:
            for fd in range(3, limit if sick else 0):
                try:
                    os.close(fd)
                except OSError:
                    pass
            os.closerange(3, limit)
            os._exit(0)
        os.wait()
        yield


def big_fork(sick):
    heap = mmap.mmap(-1, 512 << 20, mmap.MAP_PRIVATE)
    heap.madvise(mmap.MADV_NOHUGEPAGE)
    heap.madvise(23)  # MADV_POPULATE_WRITE
    while True:
        subprocess.run(
            ["/bin/true"], preexec_fn=os.getpid if sick else None, check=True
        )
        sum(range(200000))
        yield


def thread_for_each_job(sick):
    while True:
        if sick:
            thread = threading.Thread(target=sum, args=[range(100)])
            thread.start()
            thread.join()
        else:
            sum(range(100))
        yield


def fresh_buffers(sick):
    buffer = None
    content = b"x" * (1 << 20)
    while True:
        if sick or not buffer:
            buffer = mmap.mmap(-1, len(content), mmap.MAP_PRIVATE)
        buffer[:] = content
        yield


def random_pages(sick):
    with open(os.environ["LARGE_FILE"], "rb") as file:
        while True:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as pages:
                pages.madvise(mmap.MADV_NORMAL if sick else mmap.MADV_RANDOM)
                for _ in range(50):
                    pages[random.randrange(len(pages))]
                    yield


def unbuffered_lines(sick):
    with open("lines.txt", "wb", buffering=0 if sick else 65536) as lines:
        while True:
            lines.seek(0)
            for number in range(50000):
                lines.write(b"line %d\n" % number)
            yield


def byte_by_byte(sick):
    with open("input.txt", "wb") as text:
        text.write(b"a line of the input\n" * 5000)
    while True:
        with open("input.txt", "rb", buffering=0 if sick else 65536) as text:
            while text.readline():
                pass
        yield


def shared_lock_file(sick):
    def work(name):
        with open(name, "w") as lock:
            while True:
                fcntl.flock(lock, fcntl.LOCK_EX)
                time.sleep(0.002)
                fcntl.flock(lock, fcntl.LOCK_UN)
                time.sleep(0.0005)
                yield

    for number in range(4):
        in_child(
            lambda number=number: all(
                not _ for _ in work(f"jobs{'' if sick else number}.lock")
            )
        )
    yield from work("jobs.lock")


def hot_lock(sick):
    shared = threading.Lock()

    def work():
        lock = shared if sick else threading.Lock()
        while True:
            with lock:
                time.sleep(0.001)
            time.sleep(0.0003)
            yield

    for _ in range(7):
        threading.Thread(target=lambda: all(not _ for _ in work()), daemon=True).start()
    yield from work()


def long_poll_list(sick):
    pipes = [os.pipe() for _ in range(450)]
    events = select.poll() if sick else select.epoll()
    for reader, _ in pipes:
        events.register(reader, select.POLLIN)
    while True:
        os.write(pipes[-1][1], b"x" * 1024)
        os.read(events.poll()[0][0], 1024)
        sum(range(500))
        yield


def own_smaps(sick):
    while True:
        if sick:
            with open("/proc/self/smaps", "rb") as smaps:
                smaps.read()
        else:
            resource.getrusage(resource.RUSAGE_SELF)
        sum(range(5000))
        yield


def memory_guard(sick):
    heap = bytearray(b"x") * (200 << 20)
    while heap:
        with open("/proc/self/smaps_rollup" if sick else "/proc/self/statm") as sizes:
            sizes.read()
        sum(range(20000))
        yield


def mapped_scan(sick):
    with open(os.environ["LARGE_FILE"], "rb") as file:
        while True:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as pages:
                pages.madvise(mmap.MADV_RANDOM if sick else mmap.MADV_SEQUENTIAL)
                for start in range(0, len(pages), mmap.PAGESIZE):
                    sum(pages[start : start + mmap.PAGESIZE])
                    yield


def spool_folder(sick):
    os.makedirs("spool", exist_ok=True)
    for number in range(5000):
        open(f"spool/{number}", "w").close()
    names = None
    while True:
        if sick or not names:
            names = os.listdir("spool")
        sum(range(5000))
        yield


def slow_log_reader(sick):
    reader, writer = os.pipe()

    def consume():
        while os.read(reader, 4096 if sick else 65536):
            if sick:
                time.sleep(0.005)

    in_child(consume)
    while True:
        os.write(writer, b"x" * 4096)
        sum(range(5000))
        yield


def state_file(sick):
    open("state.json", "w").close()
    while True:
        with open("state.json", "w" if sick else "r+") as state:
            state.write("{}" * 1000)
        yield


def short_backlog(sick):
    listener = socket.create_server(
        ("127.0.0.1", int(os.environ["PORT"])), backlog=2 if sick else 99
    )

    def serve():
        while True:
            time.sleep(0.002)
            listener.accept()[0].close()

    in_child(serve)
    while True:
        for connection in [
            socket.create_connection(listener.getsockname()) for _ in range(10)
        ]:
            connection.close()
        time.sleep(0.05)
        yield


def child_polling(sick):
    while True:
        child = subprocess.Popen(["sleep", "0.02"])
        while sick and child.poll() is None:
            time.sleep(0.2)
        child.wait()
        yield


def pipeline_in_pieces(sick):
    listener = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))

    def serve():
        client = listener.accept()[0]
        while client.recv(4000, socket.MSG_WAITALL):
            client.send(bytes(800))

    in_child(serve)
    server = socket.create_connection(listener.getsockname())
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        commands = [b"EXISTS user:%06d\r\n" % number for number in range(200)]
        for piece in commands if sick else [b"".join(commands)]:
            server.sendall(piece)
        server.recv(800, socket.MSG_WAITALL)
        yield


def key_by_key(sick):
    listener = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))

    def serve():
        with open("/proc/self/comm", "w") as name:
            name.write("store")
        client = listener.accept()[0]
        while client.recv(100):
            client.send(b"answer")

    in_child(serve)
    server = socket.create_connection(listener.getsockname())
    while True:
        sum(range(0 if sick else 200000))
        server.send(b"question")
        server.recv(100)
        yield


def replaced_table(sick):
    open("table", "w").close()
    while True:
        if not sick:
            os.unlink("table")
        with open("table", "wb") as table:
            table.write(bytes(number % 256 for number in range(512)) * 128)
        yield


def trickle(sick):
    listener = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))

    def serve():
        client = listener.accept()[0]
        client.recv(100)
        while client.send(bytes(16384)):
            time.sleep(0.05 if sick else 0)

    in_child(serve)
    server = socket.create_connection(listener.getsockname())
    server.send(b"GET")
    while server.recv(1 << 16):
        yield


def is_listed(word, words):
    return word in words


def linear_search(sick):
    words = (list if sick else set)(map(str, range(20000)))
    while True:
        is_listed("absent", words)
        yield


def opposite_locks(sick):
    accounts, orders = threading.Lock(), threading.Lock()

    def transfer(first, second):
        with first:
            time.sleep(0.05)
            with second:
                pass

    for locks in (accounts, orders), (orders, accounts) if sick else (accounts, orders):
        threading.Thread(target=transfer, args=locks, daemon=True).start()
    while True:
        time.sleep(0.1)
        yield


def relay(sick):
    address = ("127.0.0.1", int(os.environ["PORT"]))
    listener = socket.create_server(address, backlog=3 if sick else 512)
    while True:
        with listener.accept()[0] as client:
            client.recv(999)
            sum(range(50000))
            client.send(b"ok")
        yield


def main():
    name, form, seconds = sys.argv[1:]
    count = 0
    end = None
    for count, _ in enumerate(globals()[name](form == "sick"), 1):
        end = end or time.monotonic() + float(seconds)
        if time.monotonic() > end:
            break
    print(count)


main()
