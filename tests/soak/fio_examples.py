"""Each of fio's example job files is parsed to fio's own jobs, or refused with all its reasons.

usage: fio_examples.py SYSTOLL FOLDER
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# These say where and for how long, and would take a job out of its scratch folder.
PLACES = (
    "filename filename_format directory size filesize io_size offset offset_increment runtime "
    "time_based startdelay ramp_time loops number_ios cpus_allowed cpus_allowed_policy rate rate_iops "
    "thinktime write_bw_log write_lat_log write_iops_log"
).split()
HEADING = re.compile(
    r"^(.*): \(g=(\d+)\): rw=(\w+), bs=\(R\) (\S+)-(\S+), \(W\) (\S+)-(\S+), .*"
    r"ioengine=(\w+), iodepth=(\d+)$",
    re.M,
)


def run(command, folder=None):
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, check=False
    )


def key_of(line):
    return re.split("[=#;]", line)[0].strip()


def in_bytes(text):
    number, unit = re.fullmatch(r"([\d.]+)([KM]?)i?B", text).groups()
    return round(float(number) * {"": 1, "K": 1 << 10, "M": 1 << 20}[unit])


def shape(name, group, pattern, sizes, engine, depth):
    is_deep = engine in ("libaio", "io_uring")
    return (
        name,
        int(group),
        pattern.replace("readwrite", "rw"),
        sizes,
        engine,
        int(depth) if is_deep else 1,
    )


def check_parsed(systoll, lines, jobs, folder):
    kept = [line for line in lines if key_of(line) not in PLACES]
    # A section that is named after a device would be run on it.
    kept = [
        line.replace("/", "_") if line.lstrip().startswith("[") else line
        for line in kept
    ]
    (folder / "job.fio").write_text(
        "\n".join(["[global]", "size=4m", "unlink=1", *kept, ""])
    )
    fio = run(["fio", "--create_only=1", "job.fio"], folder)
    theirs = [
        shape(name, group, pattern, [in_bytes(size) for size in sizes], engine, depth)
        for name, group, pattern, *sizes, engine, depth in HEADING.findall(fio.stdout)
    ]
    ours = [
        shape(
            job["name"].replace("/", "_"),
            job["group"],
            job["rw"],
            [
                block[end]
                for block in job["blocks"]
                for end in ("least_bytes", "most_bytes")
            ],
            job["ioengine"],
            job["iodepth"],
        )
        for job in jobs
    ]
    started = sum(
        map(
            int,
            re.findall(
                r"(\d+) (?:thread|process)",
                fio.stdout.partition("Starting")[2].split("\n")[0],
            ),
        )
    )
    if ours != theirs or started != sum(job["numjobs"] for job in jobs):
        return f"other jobs than fio's: {ours} against {theirs} ({started} started) {fio.stderr}"
    for file in folder.iterdir():
        if file.name != "job.fio":
            file.unlink()
    ran = run([systoll, "gen", "io", "--no-trace", "job.fio"], folder)
    return None if ran.returncode == 0 else "it does not run: " + ran.stderr


def check_refused(systoll, lines, message, folder):
    """With the options that the message names taken out, no line may be left to blame."""
    blamed = {
        key_of(lines[int(number) - 1])
        for number in re.findall(r"\.fio:(\d+)\)", message)
    }
    (folder / "job.fio").write_text(
        "\n".join(line for line in lines if key_of(line) not in blamed)
    )
    again = run([systoll, "gen", "io", "--parse-only", "job.fio"], folder)
    hidden = again.returncode != 0 and re.search(r"\.fio:\d+\)", again.stderr)
    return "a reason was not given: " + again.stderr if hidden else None


def main(systoll, examples):
    counts = {"parsed": 0, "refused": 0, "wrong": 0}
    for path in sorted(Path(examples).rglob("*.fio")):
        lines = path.read_text().split("\n")
        parsed = run([systoll, "gen", "io", "--parse-only", "--json", path])
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            if parsed.returncode == 0:
                fault = check_parsed(
                    systoll, lines, json.loads(parsed.stdout)["jobs"], Path(folder)
                )
            else:
                fault = check_refused(systoll, lines, parsed.stderr, Path(folder))
        counts[
            "wrong" if fault else "parsed" if parsed.returncode == 0 else "refused"
        ] += 1
        if fault:
            print(f"{path.name}: {fault}")
    print(", ".join(f"{count} {word}" for word, count in counts.items()))
    return 1 if counts["wrong"] or not counts["parsed"] else 0


if __name__ == "__main__":
    sys.exit(main(str(Path(sys.argv[1]).resolve()), sys.argv[2]))
