"""Records real servers before and after a planted deploy, and checks what compare puts first.

Each is started anew, in another folder and on other ports. It needs root.
"""

import argparse
import dataclasses
import itertools
import json
import pathlib
import re
import shutil
import sys
import tempfile
import typing

from subjects import (
    PROGRAMS,
    SYSTOLL,
    Shop,
    nginx,
    output_of,
    redis,
    running,
    visitors,
    with_ports,
    wrk,
)

SECONDS = 5
RESTARTS = 20


@dataclasses.dataclass
class Deploy:
    name: str
    before: typing.Callable
    after: typing.Callable
    # Patterns for the fields of the first explanation.
    expected: dict


def shop(fault="none", traced="nginx gunicorn postgres redis"):
    return lambda: Shop(fault, traced)


def plain_redis(*options):
    return redis(list(options), "-c", "4")


def filtered_redis():
    output_of(["gcc", "-O2", "-o", "filtered", PROGRAMS / "filtered.c"])
    server = plain_redis()
    server.words.insert(0, "./filtered")
    return server


SHOP = shop()
DEPLOYS = [
    Deploy(
        "each-row",
        SHOP,
        shop("each-row"),
        {"program": "gunicorn", "object": "PGPORT", "code": "load_items"},
    ),
    Deploy(
        "debug-log",
        SHOP,
        shop("debug-log"),
        {"program": "gunicorn", "object": "app.log", "code": "log_request"},
    ),
    Deploy(
        "no-pool",
        SHOP,
        shop("no-pool"),
        {"program": "gunicorn", "object": "PGPORT", "text": "connections"},
    ),
    Deploy(
        "slow-code",
        SHOP,
        shop("slow-code"),
        {"program": "gunicorn", "code": "format_prices"},
    ),
    Deploy(
        "slow-query", SHOP, shop("slow-query"), {"program": "postgres", "kind": "cost"}
    ),
    Deploy(
        "slow-peer",
        shop(traced="nginx gunicorn"),
        shop("slow-query", "nginx gunicorn"),
        {"program": "gunicorn", "object": "PGPORT", "kind": "cost"},
    ),
    Deploy(
        "seccomp", plain_redis, filtered_redis, {"kind": "crossing", "text": "seccomp"}
    ),
    Deploy(
        "syncs",
        plain_redis,
        lambda: plain_redis("--appendonly", "yes", "--appendfsync", "always"),
        {"object": "aof"},
    ),
    Deploy(
        "no-keep-alive",
        nginx,
        lambda: nginx(keepalive_timeout="0"),
        {"kind": "calls", "object": "PORT"},
    ),
]


def record(make, path, loads):
    """One recording for each of the loads, which are by mode."""
    with running(make) as server:
        for mode, load in (loads(server)).items():
            server.load = load
            server.trace(
                SECONDS, ["-i", "1", "--budget", "1%" if mode == "budget" else "off"]
            )
            shutil.copy("trace.gz", f"{path}.{mode}.gz")


def usual_loads(server):
    """A light load would not pass the budget."""
    if isinstance(server, Shop):
        return {"exact": server.load, "budget": wrk(2)}
    return {"exact": server.load, "budget": server.load}


def explanations(a, b):
    return json.loads(output_of([SYSTOLL, "compare", a, b, "--json"]))["explanations"]


def note(name, passed, found):
    print(
        "ok  " if passed else "MISS",
        name,
        found[0]["text"] if found else "",
        flush=True,
    )
    return passed


def check_deploy(deploy, folder, befores):
    if deploy.before not in befores:
        befores[deploy.before] = folder / f"{deploy.name}-before"
        record(deploy.before, befores[deploy.before], usual_loads)
    record(deploy.after, folder / deploy.name, usual_loads)
    for mode in ("exact", "budget"):
        found = explanations(
            f"{befores[deploy.before]}.{mode}.gz", folder / f"{deploy.name}.{mode}.gz"
        )
        passed = found and all(
            re.search(with_ports(pattern), found[0][key] or "")
            for key, pattern in deploy.expected.items()
        )
        yield note(f"{deploy.name} {mode}", bool(passed), found)


def check_load(folder):
    record(
        SHOP, folder / "load", lambda _: {"once": visitors(100), "twice": visitors(200)}
    )
    found = explanations(folder / "load.once.gz", folder / "load.twice.gz")
    return note(
        "twice the traffic", {each["kind"] for each in found} == {"load"}, found
    )


def check_restarts(folder):
    for run in range(RESTARTS + 1):
        record(SHOP, folder / f"restart-{run}", lambda server: {"exact": server.load})
    paths = [folder / f"restart-{run}.exact.gz" for run in range(RESTARTS + 1)]
    found = [
        each for a, b in itertools.pairwise(paths) for each in explanations(a, b)[:1]
    ]
    return note(f"{len(found)} of {RESTARTS} restarts differ", len(found) <= 1, found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="", help="run the checks whose names match"
    )
    parser.add_argument("--keep", help="a folder for the recordings")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        folder = pathlib.Path(options.keep or scratch).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        befores = {}
        results = [
            passed
            for deploy in DEPLOYS
            if re.search(options.pattern, deploy.name)
            for passed in check_deploy(deploy, folder, befores)
        ]
        for name, check in {"load": check_load, "restarts": check_restarts}.items():
            if re.search(options.pattern, name):
                results.append(check(folder))
    print(f"{sum(results)} of {len(results)} passed")
    return not all(results)


sys.exit(main())
