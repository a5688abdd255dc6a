"""The two kinds of thing that the corpus traces: a command, and a server under load."""

import contextlib
import json
import os
import pathlib
import re
import resource
import signal
import socket
import subprocess
import tempfile
import threading
import time

SYSTOLL = os.path.abspath(os.environ.get("SYSTOLL", "build/systoll"))
PROGRAMS = pathlib.Path(__file__).resolve().parent / "programs"
POSTGRES = "/usr/lib/postgresql/15/bin/"
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def output_of(command):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True
    )
    if done.returncode != 0:
        raise RuntimeError(f"{command} failed: {done.stdout}{done.stderr}")
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


@contextlib.contextmanager
def running(make, *arguments):
    with (
        tempfile.TemporaryDirectory(prefix="case", dir="/var/tmp") as folder,
        contextlib.chdir(folder),
    ):
        os.chmod(folder, 0o755)
        os.environ["PORT"] = free_port()
        with make(*arguments) as subject:
            yield subject


def with_ports(pattern):
    return re.sub(r"(APP_|PG)?PORT", lambda name: ":" + os.environ[name[0]], pattern)


def stat(options):
    return [
        SYSTOLL,
        "stat",
        "--json",
        "-o",
        "report.json",
        "--record",
        "trace.gz",
        "--force",
        *options,
    ]


def report():
    """With -i, the findings are those of every interval."""
    read_back = subprocess.run(
        [SYSTOLL, "report", "trace.gz"], capture_output=True, text=True
    )
    if read_back.stderr:
        raise RuntimeError(read_back.stderr)
    text = pathlib.Path("report.json").read_text()
    reports = [json.loads(line) for line in text.splitlines()]
    return reports[0] | {
        "findings": [each for one in reports for each in one["findings"]]
    }


class Command:
    """It runs for the seconds that are added to its words, and prints how much it did."""

    def __init__(self, *words):
        self.words = list(words)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def trace(self, seconds, options):
        output_of([*stat(options), "--", *self.words, seconds])
        return report()

    def measure(self, seconds):
        """Returns the CPU time and the wall time of one unit of its work."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        count = int(output_of([*self.words, seconds]))
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return {"cpu": cpu / count, "wall": seconds / count}


def shell(step, before=""):
    return Command(
        "bash",
        "-ec",
        f"""{before}
        end=$((${{EPOCHREALTIME/./}} + $0 * 1000000))
        for ((count = 0; ${{EPOCHREALTIME/./}} < end; count++)); do {step}; done >/dev/null
        echo $count""",
    )


def cpu_of_tree(pid):
    seconds = 0
    with contextlib.suppress(OSError):
        fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()
        seconds = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
        for child in (
            pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        ):
            seconds += cpu_of_tree(child)
    return seconds


class Server:
    """Only the server is traced. `load` runs for some seconds, and returns how much was served."""

    # Servers that share the host meet here, so that none is loaded while a tracer starts or ends.
    meeting = threading.Barrier(1)

    def __init__(self, words, load, ready=None, stop=signal.SIGTERM):
        self.words, self.load, self.ready, self.stop = words, load, ready, stop
        self.light_load = visitors(100)

    def __enter__(self):
        with open("server.log", "w") as log:
            self.process = subprocess.Popen(self.words, stdout=log, stderr=log)
        try:
            for _ in range(600):
                with contextlib.suppress(OSError, RuntimeError):
                    (self.ready or self.connect)()
                    self.load(1)
                    return self
                time.sleep(0.05)
            raise RuntimeError(
                f"{self.words} did not start: {pathlib.Path('server.log').read_text()}"
            )
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.process.send_signal(self.stop)
        self.process.wait()

    def connect(self):
        socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))).close()

    def pids(self):
        return [self.process.pid]

    def trace(self, seconds, options):
        command = [*stat(options), "-p", ",".join(map(str, self.pids()))]
        self.meeting.wait()
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as tracer:
            try:
                next(line for line in tracer.stderr if "tracing" in line)
                self.meeting.wait()
                self.load(seconds)
                self.meeting.wait()
            finally:
                tracer.send_signal(signal.SIGINT)
                tracer.stderr.read()
        return report()

    def measure(self, seconds):
        before = cpu_of_tree(self.process.pid)
        count = self.load(seconds)
        return {
            "cpu": (cpu_of_tree(self.process.pid) - before) / count,
            "wall": seconds / count,
        }


def pause(seconds):
    time.sleep(seconds)
    return 1


def attached(*words, after=0):
    """A program that has been running for that long when the trace begins."""
    return Server([str(word) for word in words], pause, ready=lambda: pause(after))


def visitors(rate, burst=0):
    def load(seconds):
        script = PROGRAMS / "visitors.py"
        output_of(
            ["/usr/bin/python3", script, os.environ["PORT"], rate, seconds, burst]
        )
        return rate * seconds

    return load


class Beside(Server):
    """A server with an untraced command, which starts once it is up and has some time to act."""

    def __init__(self, server, command, head_start=0):
        self.__dict__ = server.__dict__ | {"command": command, "head_start": head_start}
        self.other = None

    def __enter__(self):
        super().__enter__()
        self.other = subprocess.Popen(
            ["bash", "-c", self.command],
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        time.sleep(self.head_start)
        return self

    def __exit__(self, *_):
        if self.other:
            os.killpg(self.other.pid, signal.SIGKILL)
            self.other.wait()
        super().__exit__()


def wrk(connections):
    def load(seconds):
        url = f"http://127.0.0.1:{os.environ['PORT']}/index.html"
        text = output_of(["wrk", "-t1", f"-c{connections}", f"-d{seconds}", url])
        return int(re.search(r"(\d+) requests in", text)[1])

    return load


def nginx(site="root .;", **changes):
    directives = {
        "access_log": "off",
        "keepalive_requests": "100000000",
        "open_file_cache": "max=100",
        **{
            f"{kind}_temp_path": kind
            for kind in "client_body proxy fastcgi uwsgi scgi".split()
        },
        **changes,
    }
    lines = "\n".join(f"{name} {value};" for name, value in directives.items())
    pathlib.Path("index.html").write_text("x" * 600)
    pathlib.Path("nginx.conf").write_text(f"""
        daemon off; pid nginx.pid; events {{}}
        http {{
            {lines}
            server {{ listen 127.0.0.1:{os.environ["PORT"]}; {site} }}
        }}""")
    return Server(
        ["/usr/sbin/nginx", "-p", os.getcwd(), "-e", "stderr", "-c", "nginx.conf"],
        wrk(8),
    )


def redis(options, *load_options):
    at = ["-h", "127.0.0.1", "-p", os.environ["PORT"]]

    def commands():
        return int(
            re.search(
                r"commands_processed:(\d+)", output_of(["redis-cli", *at, "info"])
            )[1]
        )

    def load(seconds):
        before = commands()
        command = [
            "timeout",
            str(seconds),
            "redis-benchmark",
            *at,
            "-t",
            "set",
            "-l",
            "-q",
        ]
        subprocess.run(
            [*command, *load_options],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        return commands() - before

    server = [
        "redis-server",
        "--bind",
        "127.0.0.1",
        "--port",
        os.environ["PORT"],
        "--save",
        "",
    ]
    subject = Server([*server, *options], load)
    subject.light_load = lambda seconds: output_of(
        ["redis-cli", *at, "-r", 800 * seconds, "-i", "0.001", "get", "key"]
    )
    return subject


def postgres(settings, *load_options, script=None):
    client = [
        POSTGRES + "pgbench",
        "-h",
        "127.0.0.1",
        "-p",
        os.environ["PORT"],
        "-U",
        "postgres",
    ]
    os.chown(".", 65534, 65534)
    output_of(
        [
            *AS_NOBODY,
            POSTGRES + "initdb",
            "--no-sync",
            "--no-locale",
            "-U",
            "postgres",
            "data",
        ]
    )
    if script:
        pathlib.Path("script.sql").write_text(script)
        load_options += ("-f", "script.sql")

    def load(seconds, *pace):
        text = output_of(
            [*client, "-n", "-T", seconds, *pace, *load_options, "postgres"]
        )
        return int(re.search(r"actually processed: (\d+)", text)[1])

    server = [
        POSTGRES + "postgres",
        "-D",
        "data",
        "-h",
        "127.0.0.1",
        "-p",
        os.environ["PORT"],
        "-k",
        "",
    ]
    subject = Server(
        [*AS_NOBODY, *server, *(f"--{setting}" for setting in settings)],
        load,
        ready=lambda: output_of([*client, "-i", "postgres"]),
        stop=signal.SIGQUIT,
    )
    subject.light_load = lambda seconds: load(seconds, "-R", "100")
    return subject


class Shop(Server):
    """nginx before gunicorn, Postgres and redis. Only the `traced` ones are targets."""

    def __init__(self, fault, traced="nginx gunicorn postgres redis"):
        super().__init__([], visitors(100))
        self.fault, self.traced = fault, traced.split()

    def __enter__(self):
        front = os.environ["PORT"]
        with contextlib.ExitStack() as self.stack:
            servers = {}
            for name, variable, make in (
                ("postgres", "PGPORT", lambda: postgres(["synchronous_commit=off"])),
                ("redis", "REDIS_PORT", lambda: redis([])),
                ("gunicorn", "APP_PORT", self.gunicorn),
                ("nginx", "PORT", self.proxy),
            ):
                os.environ["PORT"] = os.environ[variable] = (
                    front if name == "nginx" else free_port()
                )
                server = make()
                server.load = wrk(2) if name == "nginx" else lambda _: None
                servers[name] = self.stack.enter_context(server)
            self.targets = [servers[name].process.pid for name in self.traced]
            self.stack = self.stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def gunicorn(self):
        words = f"-w 2 --threads 4 --keep-alive 100 --pythonpath {PROGRAMS}"
        if self.fault == "overload":
            words = f"-w 2 --backlog 8 --pythonpath {PROGRAMS}"
        return Server(
            [
                "env",
                f"FAULT={self.fault}",
                "PYTHONDONTWRITEBYTECODE=1",
                "/usr/bin/gunicorn",
            ]
            + [
                *words.split(),
                "--graceful-timeout=0",
                "-b",
                "127.0.0.1:" + os.environ["PORT"],
                "shop:app",
            ],
            None,
        )

    def proxy(self):
        return nginx(
            'location / { proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection ""; }',
            upstream=f"app {{ server 127.0.0.1:{os.environ['APP_PORT']}; keepalive 16; }} #",
        )

    def pids(self):
        return self.targets


class BrokenShop(Shop):
    """It has been in trouble, with requests still coming, for some seconds before any trace."""

    def __enter__(self):
        super().__enter__()
        pathlib.Path("broken").touch()
        script = PROGRAMS / "visitors.py"
        commands = [["/usr/bin/python3", script, os.environ["PORT"], "20", "100"]]
        if self.fault == "row-lock":
            hold = "begin; update pgbench_branches set bbalance = 2"
            psql = [POSTGRES + "psql", "-h", "127.0.0.1", "-U", "postgres"]
            commands.append([*psql, "-c", hold, "-f", "-"])
        for command in commands:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
            )
            self.stack.enter_context(process)
            self.stack.callback(process.kill)
        self.load = pause
        pause(3)
        return self
