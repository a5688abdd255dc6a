"""The planted causes, each sick and cured, and the programs that are healthy."""

import dataclasses
import os
import pathlib
import subprocess
import typing

from subjects import (
    PROGRAMS,
    Beside,
    BrokenShop,
    Command,
    Server,
    Shop,
    attached,
    nginx,
    output_of,
    pause,
    postgres,
    redis,
    shell,
    visitors,
    wrk,
)


@dataclasses.dataclass
class Case:
    name: str
    finding: str  # empty if the right answer is the summary alone
    # A pattern that the finding's object must have. PORT stands for the case's port.
    object: str
    # Given whether it is to be sick.
    make: typing.Callable
    # A pattern for the text of that finding or summary.
    says: str = ""
    seconds: int = 2  # of an exact trace


def script(name, finding, named="", **more):
    def make(sick):
        return Command("/usr/bin/python3", PROGRAMS / "scripts.py", name, form(sick))

    return Case("python-" + name.replace("_", "-"), finding, named, make, **more)


def form(sick):
    return "sick" if sick else "cured"


def libc_trap(name, sick):
    output_of(["gcc", "-O2", "-o", name, PROGRAMS / "libc_traps.c"])
    return Command(f"./{name}", name, form(sick))


def go_service(fault, clients=8):
    output_of(["/usr/bin/go", "build", "-o", "service", PROGRAMS / "service.go"])
    return Server(["./service", fault, os.environ["PORT"]], wrk(clients))


def java_service(sick, clients=8):
    return Server(
        ["java", str(PROGRAMS / "Service.java"), form(sick), os.environ["PORT"]],
        wrk(clients),
    )


def java_job(name, sick, after):
    output_of(["javac", "-d", ".", PROGRAMS / "Jobs.java"])
    return attached(
        "java", "-XX:+UseG1GC", "-Xmx1g", "Jobs", name, form(sick), 1000, after=after
    )


def node_service(sick):
    return Server(
        ["node", str(PROGRAMS / "service.js"), form(sick), os.environ["PORT"]], wrk(8)
    )


def fanout(sick):
    for name in ("service", "fanout"):
        output_of(["/usr/bin/go", "build", "-o", name, PROGRAMS / f"{name}.go"])
    port = os.environ["PORT"]
    return Beside(attached("./fanout", form(sick), port), f"./service none {port}", 1)


def python_service(model, cause, load):
    script = PROGRAMS.parent.parent / "live/services/tails.py"
    return Server(
        ["/usr/bin/python3", str(script), model, cause, ".", os.environ["PORT"]], load
    )


def stalled_loop(cause, says):
    def make(sick):
        return python_service(
            "loop", cause + ("-stall" if sick else ""), visitors(1000)
        )

    return Case(f"loop-{cause}", "blocked-loop", "", make, says, 3)


def redis_keys(sick):
    client = "redis-cli -h 127.0.0.1 -p " + os.environ["PORT"]
    server = redis(["--enable-debug-command", "local"])
    server.load = server.light_load
    search = "-i 0.5 keys queue" if sick else "-i 0.005 scan 0 match queue"
    return Beside(
        server, f"{client} debug populate 1000000; {client} -r -1 {search}*", 2
    )


def short_queue(sick):
    words = [
        "/usr/bin/python3",
        str(PROGRAMS / "scripts.py"),
        "relay",
        form(sick),
        "1000",
    ]
    return Server(words, visitors(100, burst=20))


def shop(
    fault, finding, named, says, traced="nginx gunicorn postgres redis", kind=Shop
):
    def make(sick):
        return kind(fault if sick else "none", traced)

    name = fault if "postgres" in traced else fault + "-app"
    return Case(
        "shop-" + name, finding, named, make, says, 2 if kind is BrokenShop else 5
    )


def fio(*options):
    job = "fio --name=job --thread --size=32m --filename=blocks --time_based --output-format=json"
    count = "jq '.jobs[0] | .read.io_kbytes + .write.io_kbytes'"
    output_of(["dd", "if=/dev/urandom", "of=blocks", "bs=1M", "count=32", "conv=fsync"])
    return Command("sh", "-c", f'{job} {" ".join(options)} --runtime="$0" | {count}')


def git(step):
    output_of(["cp", "-r", "/usr/include/linux", "."])
    output_of(
        [
            "sh",
            "-c",
            "git init && git add . && git -c user.name=- -c user.email=- commit -m 1",
        ]
    )
    return shell(step, before="files=(linux/*.h)")


class Flock(Server):
    """A command that has waited for a lock since before the trace, or that has got it."""

    def __init__(self, sick):
        super().__init__(
            ["flock", "-F", "deploy.lock", "sleep", "1000"],
            pause,
            ready=lambda: None,
        )
        self.holder = open("deploy.lock", "w")
        if sick:
            subprocess.run(["flock", "0"], stdin=self.holder, check=True)


def pg_updates(key):
    return f"update pgbench_accounts set abalance = abalance + 1 where aid = {key}"


ASYNC = ["synchronous_commit=off"]
ONE_ROW = (
    "begin;\n"
    + pg_updates("{}")
    + ";\nselect count(*) from generate_series(1, 500);\nend;\n"
)

CASES = [
    script("sqlite_commits", "sync-bound", "orders.db"),
    script("sync_log", "sync-bound", "audit.log"),
    script("http_pieces", "nagle-stall", "PORT"),
    script("three_upstreams", "slow-peer", "PORT"),
    script("zero_timeout", "busy-poll"),
    script("hung_up", "busy-poll", "pipe"),
    script("naps", "busy-poll"),
    script("settings_file", "repeated-lookup", "settings.ini"),
    script("search_path", "error-loop", "/usr/lib/absent"),
    script("close_everything", "error-loop"),
    script("big_fork", "spawn-heavy"),
    script("thread_for_each_job", "spawn-heavy"),
    script("fresh_buffers", "mapping-churn"),
    script("random_pages", "wasted-readahead", "large"),
    script("unbuffered_lines", "small-io", "lines.txt"),
    script("byte_by_byte", "small-io", "input.txt"),
    script("shared_lock_file", "lock-contention", "jobs.lock"),
    script("hot_lock", "lock-contention"),
    script("long_poll_list", "costly-call"),
    script("own_smaps", "costly-call", "smaps"),
    script("memory_guard", "costly-call", "smaps_rollup"),
    script("mapped_scan", "disk-bound", "large"),
    script("spool_folder", "repeated-lookup", "spool"),
    script("slow_log_reader", "costly-call", "pipe"),
    script("state_file", "disk-bound", "state.json"),
    script("short_backlog", "slow-peer", "PORT"),
    Case(
        "c-broadcast", "thundering-herd", "", lambda sick: libc_trap("broadcast", sick)
    ),
    Case(
        "c-localtime",
        "repeated-lookup",
        "/etc/localtime",
        lambda sick: libc_trap("localtime", sick),
    ),
    Case("c-swapcontext", "high-toll", "", lambda sick: libc_trap("swapcontext", sick)),
    Case(
        "shell-commands",
        "spawn-heavy",
        "basename",
        lambda sick: shell("basename /a/b" if sick else "path=/a/b; : ${path##*/}"),
    ),
    Case("shell-flock", "lock-contention", "deploy.lock", Flock),
    Case(
        "git-for-each-file",
        "spawn-heavy",
        "git",
        lambda sick: git(
            'git hash-object "${files[count % 100]}"'
            if sick
            else 'git hash-object "${files[@]}" "${files[@]}" "${files[@]}"'
        ),
    ),
    Case(
        "fio-direct-reads",
        "disk-bound",
        "blocks",
        lambda sick: fio(
            "--rw=randread",
            "--bs=4k --direct=1" if sick else "--bs=128k --invalidate=0",
        ),
    ),
    Case(
        "fio-fsync",
        "sync-bound",
        "blocks",
        lambda sick: fio(
            "--rw=write --bs=64k --invalidate=0", "--fsync=1" if sick else ""
        ),
    ),
    Case(
        "redis-always-syncs",
        "sync-bound",
        "aof",
        lambda sick: redis(
            ["--appendonly", "yes", "--appendfsync", "always" if sick else "everysec"],
            "-c",
            "4",
        ),
    ),
    Case(
        "redis-new-connections",
        "connection-churn",
        "PORT",
        lambda sick: redis([], "-c", "4", "-k", "0" if sick else "1"),
    ),
    Case(
        "nginx-no-file-cache",
        "repeated-lookup",
        "index.html",
        lambda sick: nginx(open_file_cache="off") if sick else nginx(),
    ),
    Case(
        "nginx-no-keep-alive",
        "connection-churn",
        "PORT",
        lambda sick: nginx(keepalive_timeout="0") if sick else nginx(),
    ),
    Case(
        "postgres-commits",
        "sync-bound",
        "pg_wal",
        lambda sick: postgres(
            [] if sick else ASYNC, "-c", "4", script=pg_updates(":client_id + 1")
        ),
    ),
    Case(
        "postgres-one-row",
        "lock-contention",
        "",
        lambda sick: postgres(
            ASYNC,
            "-c",
            "8",
            script=ONE_ROW.format("1" if sick else "1000 * :client_id + 1"),
        ),
    ),
    Case(
        "postgres-new-connections",
        "spawn-heavy",
        "",
        lambda sick: postgres([], "-S", "-c", "2", *(["-C"] if sick else [])),
    ),
    Case(
        "postgres-small-buffers",
        "costly-call",
        "/data/base/",
        lambda sick: postgres(
            ["shared_buffers=1MB"] if sick else [],
            "-c",
            "2",
            script="select max(abalance) from pgbench_accounts",
        ),
    ),
    Case("java-lock", "lock-contention", "", java_service),
    # A goroutine waits without its thread, so only the work under the lock is seen.
    Case(
        "go-lock",
        "",
        "",
        lambda sick: go_service("lock" if sick else "none"),
        r"computing.* in main\.main\.func1",
    ),
    Case(
        "go-template",
        "repeated-lookup",
        "page.tmpl",
        lambda sick: go_service("template" if sick else "none"),
    ),
    script("child_polling", "sleep-poll", says="child_polling", seconds=3),
    script("pipeline_in_pieces", "small-io", "PORT"),
    script("key_by_key", "chatty-peer", "PORT"),
    script("replaced_table", "disk-bound", "table"),
    script("trickle", "", says="waiting for .* on sockets to 127.0.0.1PORT"),
    script("linear_search", "", says="computing.* in is_listed"),
    script("opposite_locks", "hung", says="2 threads .*transfer", seconds=3),
    Case(
        "java-regex",
        "",
        "",
        lambda sick: java_job("regex", sick, 1),
        "computing.* in Jobs.isWarning",
    ),
    Case(
        "java-system-gc",
        "gc-bound",
        "",
        lambda sick: java_job("collect", sick, 2),
        "paused .* asks for",
    ),
    Case(
        "java-deadlock",
        "hung",
        "",
        lambda sick: java_job("deadlock", sick, 1),
        "2 threads .* Jobs.transfer",
    ),
    Case("node-computes", "", "", node_service, "computing.* in renderPage"),
    Case("go-new-connections", "connection-churn", "PORT", fanout),
    stalled_loop("compute", "render_report"),
    stalled_loop("sleep", "back_off"),
    stalled_loop("save", "audit.log"),
    Case("redis-keys", "blocked-loop", "", redis_keys, "computing", 3),
    Case("python-short-queue", "listen-overflow", "PORT", short_queue, "backlog of 3 "),
    Case(
        "postgres-sorts",
        "temp-files",
        "pgsql_tmp",
        lambda sick: postgres(
            [
                "work_mem=" + ("1MB" if sick else "256MB"),
                "max_parallel_workers_per_gather=0",
            ],
            script="select count(body) from (select repeat(aid::text, 100) body from pgbench_accounts"
            " where aid < 40000 order by -aid offset 0) s",
        ),
    ),
    Case(
        "shell-pipes",
        "spawn-heavy",
        "cut|sed",
        lambda sick: shell(
            "a=$(echo k:v | cut -d: -f1); b=$(echo k:v | sed s/.*://)"
            if sick
            else "a=k:v; : ${a%:*} ${a#*:}"
        ),
        "(cut and sed|sed and cut).* in the shell",
    ),
    shop(
        "leak",
        "hung",
        "APP_PORT",
        "^gunicorn.* 8 threads .* take_connection",
        kind=BrokenShop,
    ),
    shop("row-lock", "hung", "PGPORT", "^postgres", kind=BrokenShop),
    shop(
        "row-lock", "hung", "PGPORT", "^gunicorn.* query", "nginx gunicorn", BrokenShop
    ),
    shop("overload", "listen-overflow", "APP_PORT", "^gunicorn", kind=BrokenShop),
    shop("scan", "slow-requests", "PGPORT", "^postgres.* computing"),
    shop("scan", "slow-requests", "PGPORT", "^gunicorn.* query", "nginx gunicorn"),
    shop("retry", "slow-requests", "", "^gunicorn.* back_off"),
    shop("refresh", "lock-contention", "", "^gunicorn.* refresh_prices"),
    shop("each-row", "chatty-peer", "PGPORT", "^gunicorn.* load_items"),
]


def compiler():
    pathlib.Path("program.cpp").write_text(
        "#include <map>\n#include <string>\nstd::map<int, std::string> m{{1, {}}};\n"
    )
    return shell("clang++-19 -O2 -c program.cpp")


def cached(step):
    output_of(["sh", "-c", "tar cf headers.tar -C /usr include && sync headers.tar"])
    return shell(step)


def busy(server):
    server.load = wrk(16)
    return server


# Each server is also traced under a light load, and idle.
HEALTHY = {
    "nginx-tuned": nginx,
    "postgres-selects": lambda: postgres([], "-S", "-c", "4"),
    "postgres-updates": lambda: postgres(ASYNC, "-N", "-c", "4"),
    "redis-pipelined": lambda: redis([], "-P", "32"),
    "go-one-client": lambda: go_service("none", 1),
    "go-two-clients": lambda: go_service("none", 2),
    "go-busy": lambda: go_service("none", 64),
    "java-saturated": lambda: java_service(False, 64),
    "node": lambda: node_service(False),
    "python-loop": lambda: python_service("loop", "sleep", wrk(8)),
    "python-pool": lambda: python_service("pool", "sleep", wrk(8)),
    "shop": lambda: busy(Shop("none")),
    "proxy": lambda: busy(Shop("none", "nginx")),
    "compiler": compiler,
    "tar": lambda: cached("tar cf - -C /usr include | cat"),
    "gzip": lambda: cached("head -c 20M headers.tar | gzip"),
}
