"""A Flask service over Postgres and redis. FAULT in the environment says what is wrong with it."""

import itertools
import logging
import os
import queue
import socket
import struct
import threading
import time

import flask

FAULT = os.environ["FAULT"]
app = flask.Flask(__name__)
numbers = itertools.count(1)
prices_lock = threading.Lock()
caches = threading.local()


def until_ready(database):
    reply = b""
    while not reply.endswith(b"Z\0\0\0\5I"):
        reply += database.recv(1 << 16)


def connect():
    database = socket.create_connection(("127.0.0.1", int(os.environ["PGPORT"])))
    start = struct.pack("!I", 3 << 16) + b"user\0postgres\0\0"
    database.sendall(struct.pack("!I", 4 + len(start)) + start)
    until_ready(database)
    return database


pool = queue.Queue()
for _ in range(4):
    pool.put(connect())


def take_connection():
    return connect() if FAULT == "no-pool" else pool.get()


def query(text, gives_back=True):
    database = take_connection()
    database.sendall(b"Q" + struct.pack("!I", 5 + len(text)) + text.encode() + b"\0")
    until_ready(database)
    if FAULT == "no-pool":
        database.close()
    elif gives_back:
        pool.put(database)


def count_visit():
    if not hasattr(caches, "redis"):
        caches.redis = socket.create_connection(
            ("127.0.0.1", int(os.environ["REDIS_PORT"]))
        )
    caches.redis.sendall(b"INCR visits\r\n")
    caches.redis.recv(99)


def back_off():
    time.sleep(0.2)


def load_items():
    for item in range(20):
        query(f"select abalance from pgbench_accounts where aid = {item}")


def log_request():
    for name, value in list(flask.request.environ.items())[:20]:
        logging.debug("%s is %s", name, value)


def format_prices():
    return sorted(str(price) for price in range(10000 if FAULT == "slow-code" else 100))


def refresh_prices():
    while True:
        time.sleep(1.5)
        with prices_lock:
            time.sleep(0.15)


if FAULT == "debug-log":
    logging.basicConfig(filename="app.log", level=logging.DEBUG)
if FAULT == "refresh":
    threading.Thread(target=refresh_prices, daemon=True).start()


@app.route("/index.html")
def page():
    is_rare = next(numbers) % 60 == 0
    is_broken = os.path.exists("broken")
    with prices_lock:
        pass
    count_visit()
    if FAULT == "debug-log":
        log_request()
    if FAULT == "slow-query":
        query("select count(*) from generate_series(1, 20000)")
        return "hello"
    format_prices()
    if FAULT == "scan" and is_rare:
        query("select count(md5(aid || filler)) from pgbench_accounts")
    if FAULT == "retry" and is_rare:
        back_off()
    if FAULT == "row-lock":
        query("update pgbench_branches set bbalance = 1")
    if FAULT == "each-row":
        load_items()
    if FAULT == "overload" and is_broken:
        back_off()
    query("select 1", gives_back=not (FAULT == "leak" and is_broken))
    return "hello"
