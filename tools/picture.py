"""Renews docs/top.svg, and prints the README's sample. Needs root, tmux and the corpus's servers.

Both are of nginx, gunicorn, Postgres and redis, where the application makes a query for each row.
It runs in a pid namespace, so that systoll's defaults show nothing else. Use a quiet machine.
"""

import os
import pathlib
import subprocess
import sys
import time

PROJECT = pathlib.Path(__file__).resolve().parent.parent
WIDTH, HEIGHT = "110", "19"
REQUESTS_PER_SECOND = "100"
SECONDS_WATCHED = 15
UTF8 = os.environ | {"LC_ALL": "C.UTF-8"}


def tmux(*words):
    command = ["tmux", "-u", "-f", "/dev/null", "-S", "tmux.socket", *words]
    return subprocess.check_output(command, env=UTF8)


def picture_of_top(systoll):
    size = ["-x", WIDTH, "-y", HEIGHT]
    tmux("new-session", "-d", *size, systoll, "top")
    try:
        tmux("set", "status", "off", ";", "resize-window", *size)
        time.sleep(SECONDS_WATCHED)
        screen = tmux("capture-pane", "-peN")
    finally:
        tmux("kill-server")
    draw = [PROJECT / "tools/terminal-to-svg.sh", WIDTH, HEIGHT]
    return subprocess.check_output(draw, input=screen, env=UTF8)


def main():
    if os.getpid() != 1:
        unshare = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
        os.execvp("unshare", [*unshare, sys.executable, "-B", __file__])
    sys.path.insert(0, str(PROJECT / "tests/corpus"))
    import subjects

    with subjects.running(subjects.Shop, "each-row") as shop:
        load = [sys.executable, subjects.PROGRAMS / "visitors.py", os.environ["PORT"]]
        visitors = subprocess.Popen([*load, REQUESTS_PER_SECOND, "600"])
        try:
            (PROJECT / "docs/top.svg").write_bytes(picture_of_top(subjects.SYSTOLL))
            pids = ",".join(map(str, shop.pids()))
            subprocess.run(
                [subjects.SYSTOLL, "stat", "-p", pids, "-d", "10"], check=True
            )
        finally:
            visitors.kill()
            visitors.wait()


main()
