"""Traces the corpus, and prints how often the first finding names the planted cause.

It needs root. The exit status is 1 if a target is missed.
"""

import argparse
import collections
import functools
import multiprocessing
import os
import pathlib
import re
import shutil
import statistics
import sys
import tempfile

from cases import CASES, HEALTHY
from subjects import Server, output_of, pause, running, with_ports

TARGETS = {"exact": 90, "budget": 80, "cured": 100, "healthy": 100, "gain": 80}
MEANINGS = {
    "exact": "the first finding names the cause and its object",
    "budget": "the same under --budget 1% for 10 s",
    "cured": "the finding is gone once it is cured",
    "healthy": "a healthy program has no finding in any second",
    "gain": "the measured gain is in the predicted range",
}
QUIET_AT_ONCE = 5
LONGEST_START = 300
scores = collections.defaultdict(list)


def note(check, name, passed, detail):
    scores[check].append(passed)
    print(f"{'ok  ' if passed else 'MISS'} {check:8} {name:28} {detail}", flush=True)


def summary_of(report):
    return (
        "; ".join(
            f"{each['id']} {each['share_pct'] or 0:.0f}% {each['object'] or ''}"
            for each in report["findings"][:3]
        )
        or report["summary"][:60]
    )


def traced(subject, name, seconds, options, keep):
    report = subject.trace(seconds, options)
    if keep:
        shutil.copy("trace.gz", keep / f"{name}.gz")
    return report


def names_cause(case, report):
    summary = {"id": "", "object": "", "text": report["summary"]}
    first = [*report["findings"], summary][0]
    return bool(
        first["id"] == case.finding
        and re.search(with_ports(case.object), first["object"] or "")
        and re.search(with_ports(case.says), first["text"])
    )


def gain_of(case, basis):
    """The machine's speed wanders, so the two forms take turns."""
    gains = []
    for _ in range(3):
        costs = []
        for sick in (True, False):
            with running(case.make, sick) as subject:
                costs.append(subject.measure(1)[basis])
        gains.append(100 - 100 * costs[1] / costs[0])
    return statistics.median(gains)


def examine(case, checks, keep):
    with running(case.make, True) as subject:
        report = traced(subject, case.name, case.seconds, [], keep)
        findings = report["findings"]
        is_named = names_cause(case, report)
        note("exact", case.name, is_named, summary_of(report))
        if "budget" in checks:
            sampled = traced(
                subject, case.name + ".budget", 10, ["--budget", "1%"], keep
            )
            note("budget", case.name, names_cause(case, sampled), summary_of(sampled))
    if "cured" in checks and case.finding:
        with running(case.make, False) as subject:
            left = traced(subject, case.name + ".cured", 2, [], keep)
        note(
            "cured",
            case.name,
            all(each["id"] != case.finding for each in left["findings"]),
            summary_of(left),
        )
    if "gain" in checks and is_named and findings and (basis := findings[0]["gain_of"]):
        gain = gain_of(case, basis)
        low, high = findings[0]["gain_low_pct"], findings[0]["gain_high_pct"]
        detail = f"{gain:.0f}% of {basis} time, for {low:.0f} to {high:.0f}%"
        note("gain", case.name, low <= gain <= high, detail)


def trace_healthy(name, is_busy, options):
    """Returns whether it is a server, which also has quiet loads, and each trace's result."""
    results = []
    with running(HEALTHY[name]) as subject:
        loads = {"": getattr(subject, "load", None)} if is_busy else {}
        if not is_busy:
            loads = {"-light": subject.light_load, "-idle": pause}
        for suffix, subject.load in loads.items():
            for mode, budget in {"": "off", ".budget": "1%"}.items():
                label = name + suffix + mode
                flags = ["-i", "1", "--budget", budget]
                report = traced(
                    subject, label + ".healthy", options.intervals, flags, options.keep
                )
                results.append((label, not report["findings"], summary_of(report)))
    return isinstance(subject, Server), results


def examine_healthy(options):
    """A busy program has the host to itself, and the others share it."""
    servers = []
    for name in filter(re.compile(options.pattern).search, HEALTHY):
        is_server, results = trace_healthy(name, True, options)
        servers += [name] * is_server
        for result in results:
            note("healthy", *result)
    trace = functools.partial(trace_healthy, is_busy=False, options=options)
    for first in range(0, len(servers), QUIET_AT_ONCE):
        names = servers[first : first + QUIET_AT_ONCE]
        Server.meeting = multiprocessing.Barrier(len(names), timeout=LONGEST_START)
        with multiprocessing.Pool(len(names)) as pool:
            for _, results in pool.map(trace, names, chunksize=1):
                for result in results:
                    note("healthy", *result)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="", help="run the cases whose names match"
    )
    parser.add_argument(
        "--checks", default=",".join(TARGETS), help="default: %(default)s"
    )
    parser.add_argument(
        "--keep",
        type=lambda path: pathlib.Path(path).resolve(),
        help="a folder for the recordings",
    )
    parser.add_argument(
        "--intervals",
        type=int,
        default=30,
        help="seconds for each load of a healthy program",
    )
    options = parser.parse_args()
    checks = options.checks.split(",")
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as shared:
        os.environ["GOCACHE"] = f"{shared}/go"
        large = os.environ["LARGE_FILE"] = f"{shared}/large"
        output_of(
            ["dd", "if=/dev/zero", f"of={large}", "bs=1M", "count=512", "oflag=direct"]
        )
        for case in CASES:
            if set(checks) - {"healthy"} and re.search(options.pattern, case.name):
                examine(case, checks, options.keep)
        if "healthy" in checks:
            examine_healthy(options)
    print()
    for check, results in scores.items():
        print(
            f"{sum(results):2} of {len(results):2} (target {TARGETS[check]}%): {MEANINGS[check]}"
        )
    return any(
        100 * statistics.mean(results) < TARGETS[check]
        for check, results in scores.items()
    )


sys.exit(main())
