"""Eight threads share a lock. Fifty wait for jobs, and get one each 5 ms.

usage: hot_lock.py Queue|SimpleQueue spin|sleep GAP_MICROSECONDS
"""

import pathlib
import queue
import sys
import threading
import time

jobs = getattr(queue, sys.argv[1])()
lock = threading.Lock()


def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def repeat(name, step):
    pathlib.Path("/proc/thread-self/comm").write_text(name)
    while True:
        step()


def contend():
    with lock:
        if sys.argv[2] == "sleep":
            time.sleep(0.001)
        else:
            spin(0.0002)
    spin(int(sys.argv[3]) / 1e6)


for work in [("idle", jobs.get)] * 50 + [("hot", contend)] * 8:
    threading.Thread(target=repeat, args=work, daemon=True).start()
print("ready", flush=True)
while True:
    time.sleep(0.005)
    jobs.put(None)
