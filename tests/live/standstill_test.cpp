// Programs that look idle or healthy by their calls, and are not.
#include "../support/account.h"
#include "../support/runtimes.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::IsEmpty;

Json attach_to_python(const std::string& script, const std::string& duration = "500ms") {
    Child program({"/usr/bin/python3", "-c", script});
    program.wait_for(Stream::kOut, "ready");
    return systoll_json({"stat", "-p", std::to_string(program.pid()), "-d", duration});
}

TEST(Standstills, ALostWakeUpShowsWhereEachThreadWaits) {
    const Json report = attach_to_python(R"(
import threading, time
def take_job(): threading.Event().wait()
def await_workers(): threading.Event().wait()
for _ in range(2): threading.Thread(target=take_job).start()
threading.Timer(2, print, ["ready"], {"flush": True}).start()
await_workers())");
    EXPECT_THAT(finding_ids(report), IsEmpty());
    EXPECT_THAT(report["summary"].get<std::string>(),
                ContainsRegex("2 threads have waited .* from take_job.* from await_workers"));
}

TEST(Standstills, AServerWithNoClientsHasLostNoWakeUp) {
    const Json report = attach_to_python(R"(
import select, socket, threading
def take_job(): threading.Event().wait()
threading.Thread(target=take_job).start()
threading.Timer(2, print, ["ready"], {"flush": True}).start()
listener, loop = socket.create_server(("127.0.0.1", 0)), select.epoll()
loop.register(listener)
while True: loop.poll(0.1))");
    EXPECT_THAT(report["summary"].get<std::string>(),
                AllOf(HasSubstr("from take_job"), testing::Not(HasSubstr("wake-up"))));
}

// A client comes every 100 ms, and each request waits for a lock that is never released.
TEST(Standstills, AnEventLoopThatAnswersNoOneIsHung) {
    const Json report = attach_to_python(R"(
import asyncio
async def main():
    lock, clients = asyncio.Lock(), []
    async def answer(reader, writer):
        await reader.readline()
        async with lock: writer.write(b"ok\n")
    await lock.acquire()
    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    while True:
        clients.append(await asyncio.open_connection(*server.sockets[0].getsockname()))
        clients[-1][1].write(b"get\n")
        await asyncio.sleep(0.1)
        if len(clients) == 15: print("ready", flush=True)
asyncio.run(main()))",
                                         "1s");
    EXPECT_THAT(finding_ids(report), ElementsAre("hung"));
}

TEST(Standstills, TasksThatAwaitEachOtherAreInTheSummary) {
    const Json report = attach_to_python(R"(
import asyncio
async def main():
    async def first(): await tasks[1]
    async def second(): await tasks[0]
    tasks = [asyncio.create_task(first()), asyncio.create_task(second())]
    print("ready", flush=True)
    await tasks[0]
asyncio.run(main()))",
                                         "2500ms");
    EXPECT_THAT(finding_ids(report), IsEmpty());
    EXPECT_THAT(report["summary"].get<std::string>(), HasSubstr("its tasks await each other"));
}

TEST(Standstills, ALockThatIsKeptThroughALongJobShowsThatJob) {
    const Json report = attach_to_python(R"(
import threading, time
lock = threading.Lock()
def rebuild():
    while True: sum(range(10000))
def reload():
    with lock: pass
lock.acquire()
threading.Thread(target=reload).start()
print("ready", flush=True)
rebuild())",
                                         "2500ms");
    EXPECT_THAT(finding(report, "hung"), ContainsRegex("from reload.* still at work, in rebuild"));
}

// Each request takes 200 ms, and waits for the fifteen before it.
TEST(Standstills, AQueueOfLongJobsThatEndIsNoHang) {
    const Json report = attach_to_python(R"(
import itertools, socket, time
listener = socket.create_server(("127.0.0.1", 0))
clients = [socket.create_connection(listener.getsockname()) for _ in range(16)]
pairs = [(client, listener.accept()[0]) for client in clients]
for client in clients: client.send(b"get")
for turn, (client, served) in enumerate(itertools.cycle(pairs)):
    if turn == 8: print("ready", flush=True)
    served.recv(9)
    end = time.monotonic() + 0.2
    while time.monotonic() < end: pass
    served.send(b"ok"), client.recv(9), client.send(b"get"))",
                                         "1500ms");
    EXPECT_EQ(finding(report, "hung"), "");
    EXPECT_THAT(report["summary"].get<std::string>(), HasSubstr("16 requests are waiting"));
}

TEST(Standstills, AMastersSleepsAreNotBetweenAWorkersChecks) {
    const Scratch scratch;
    const Json report = trace_command({"/usr/bin/python3", "-ISc", R"(
import os, sys, time
if os.fork() == 0:
    for _ in range(10):
        os.access(sys.argv[1], os.F_OK), os.mkdir(sys.argv[1])
        os.access(sys.argv[1], os.F_OK), os.rmdir(sys.argv[1])
    os._exit(0)
for _ in range(10): time.sleep(0.1))",
                                       scratch.path("job")});
    EXPECT_EQ(finding(report, "sleep-poll"), "");
}

TEST(Standstills, AFileThatIsReadOverAndOverIsNoSpill) {
    const Scratch scratch;
    const Json report = trace_command({"/usr/bin/python3", "-c", R"(
import os, sys
for _ in range(4):
    with open(sys.argv[1], "wb") as out: out.write(bytes(4 << 20))
    for _ in range(40):
        with open(sys.argv[1], "rb") as product: product.read()
    os.unlink(sys.argv[1]))",
                                       scratch.path("product")});
    EXPECT_EQ(finding(report, "temp-files"), "");
}

TEST(Standstills, TheSummarySaysHowOftenAnInputWasRead) {
    const Scratch scratch;
    run_checked({"dd", "if=/dev/zero", "of=" + scratch.path("image"), "bs=1M", "count=8"});
    const Json report = trace_command({"/usr/bin/python3", "-c", R"(
import hashlib, sys
for _ in range(25):
    with open(sys.argv[1], "rb") as image: hashlib.md5(image.read()))",
                                       scratch.path("image")});
    EXPECT_THAT(report["summary"].get<std::string>(), HasSubstr("25 times the size"));
}

// The sender waits for credit after each 32 KiB, and that takes 20 ms to come.
TEST(Standstills, ATransferThatAWindowLimitsShowsItsBursts) {
    const Json report = attach_to_python(R"(
import os, socket, time
listener = socket.create_server(("127.0.0.1", 0))
if os.fork() == 0:
    sender = socket.create_connection(listener.getsockname())
    while sender.send(bytes(32768)) and sender.recv(1): time.sleep(0.02)
    os._exit(0)
served = listener.accept()[0]
print("ready", flush=True)
while served.recv(32768, socket.MSG_WAITALL): served.send(b"+"))",
                                         "1s");
    EXPECT_THAT(report["summary"].get<std::string>(),
                ContainsRegex("bursts of about 3[0-3].[0-9]K, 2[0-9].[0-9]ms apart"));
}

TEST(Standstills, AnEventLoopThatAwaitsAReplyNamesThePeer) {
    const Json report = attach_to_python(R"(
import select, socket, threading
listener = socket.create_server(("127.0.0.1", 0))
peer = socket.create_connection(listener.getsockname())
peer.send(b"get")
threading.Timer(2, print, ["ready"], {"flush": True}).start()
select.epoll().poll())");
    EXPECT_THAT(report["summary"].get<std::string>(),
                ContainsRegex("tcp to 127.0.0.1:[0-9]+, it has awaited 1 reply"));
}

TEST(Standstills, RoundTripsInSeriesSetThePace) {
    Child peer({"/usr/bin/python3", "-uc", R"(
import socket, time
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1])
served = listener.accept()[0]
while served.recv(9): time.sleep(0.048), served.send(b"block"))"});
    const Json report = trace_command({"/usr/bin/python3", "-c", R"(
import socket, sys
peer = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
for _ in range(30): peer.send(b"get"), peer.recv(9))",
                                       peer.read_line()});
    EXPECT_THAT(finding_ids(report), IsEmpty());
    EXPECT_THAT(report["summary"].get<std::string>(), HasSubstr("one round trip in flight"));
}

TEST(Standstills, ACommandThatIsRunForEachItemLeadsToItsCaller) {
    const Json report = trace_command({"/usr/bin/python3", "-c", R"(
import subprocess
def compile_one(): subprocess.run(["awk", "BEGIN { while (i < 3e6) i++ }"])
for _ in range(5): compile_one())"});
    EXPECT_THAT(report["summary"].get<std::string>(),
                ContainsRegex("run over and over by python3.* compile_one"));
}

// The threads sleep far longer than the lock is held, but side by side.
TEST(Standstills, SleepsOutsideALockAreNotLaidToItsHolder) {
    const Json report = attach_to_python(R"(
import hashlib, threading, time
lock, block = threading.Lock(), bytes(8 << 20)
def sign(): hashlib.md5(block)
def work():
    while True:
        with lock: sign()
        time.sleep(0.03)
for _ in range(12): threading.Thread(target=work).start()
print("ready", flush=True))",
                                         "2s");
    EXPECT_THAT(finding(report, "lock-contention"), ContainsRegex("were mostly computing in sign"));
}

TEST(Standstills, WakeUpsThroughItsOwnPipeAreNoSmallIo) {
    const Json report = trace_command({"/usr/bin/python3", "-c", R"(
import os
out, into = os.pipe()
for _ in range(200000): os.write(into, b"!"), os.read(out, 1))"});
    EXPECT_EQ(finding(report, "small-io"), "");
}

TEST(Standstills, ParkedLongPollsAreOnlyInTheSummary) {
    const Json report = attach_to_python(R"(
import os, select, socket, time
listener = socket.create_server(("127.0.0.1", 0))
clients = [socket.create_connection(listener.getsockname()) for _ in range(4)]
served = [listener.accept()[0] for _ in clients]
for client, each in zip(clients, served): client.send(b"poll"), each.recv(9)
if os.fork() == 0: os.fork() or time.sleep(4), os._exit(0)  # the clients are no child of its own
os.wait()
for client in clients: client.close()
time.sleep(2)
loop = select.epoll()
for each in served: loop.register(each, select.EPOLLIN)
print("ready", flush=True)
loop.poll())");
    EXPECT_THAT(finding_ids(report), IsEmpty());
    EXPECT_THAT(report["summary"].get<std::string>(), HasSubstr("4 requests are waiting"));
}

// It serves one connection at a time, and the first client keeps its own open.
TEST(Standstills, AWorkerThatAnIdleClientKeepsLeavesTheOthersWaiting) {
    const Json report = attach_to_python(R"(
import select, socket, time
listener = socket.create_server(("127.0.0.1", 0))
clients = [socket.create_connection(listener.getsockname()) for _ in range(5)]
served = listener.accept()[0]
time.sleep(2)
print("ready", flush=True)
select.select([served], [], []))");
    EXPECT_THAT(finding(report, "hung"),
                AllOf(HasSubstr("4 connections waiting to be accepted"), HasSubstr("keep-alive")));
}

TEST(Standstills, ASilentClientBlocksItsReader) {
    const Json report = attach_to_python(R"(
import socket, threading, time
listener = socket.create_server(("127.0.0.1", 0))
clients = [socket.create_connection(listener.getsockname()) for _ in range(3)]
served = [listener.accept()[0] for _ in clients]
threading.Thread(target=served[0].recv, args=[9]).start()
time.sleep(0.1)
for client in clients[1:]: client.send(b"get")
time.sleep(2)
print("ready", flush=True))");
    EXPECT_THAT(finding(report, "hung"), HasSubstr("Give those reads a timeout"));
}

TEST(Standstills, WritesThatFindNoRoomAreInTheSummary) {
    const Json report = attach_to_python(R"(
import contextlib, socket, time
listener = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(listener.getsockname())
served = listener.accept()[0]
served.setblocking(False)
print("ready", flush=True)
while True:
    with contextlib.suppress(BlockingIOError): served.send(bytes(1 << 20))
    time.sleep(0.001))",
                                         "1s");
    EXPECT_THAT(report["summary"].get<std::string>(), HasSubstr("found the buffer full"));
}

// The port is bound, so that no other program can have it, but nothing listens there.
TEST(Standstills, RefusedConnectionsGetNoAdviceToPoolThem) {
    const Json report = attach_to_python(R"(
import socket
closed = socket.socket()
closed.bind(("127.0.0.1", 0))
print("ready", flush=True)
while True:
    with socket.socket() as client: client.connect_ex(closed.getsockname()))");
    EXPECT_THAT(report["findings"][0]["text"].get<std::string>(), testing::Not(HasSubstr("pool")));
    EXPECT_THAT(report["findings"][0]["text"].get<std::string>(),
                ContainsRegex("refusing|ECONNREFUSED"));
}

// The listener counts each handshake's last packet as a drop.
TEST(Standstills, DeferredAcceptsAreNoOverflow) {
    Child program({"unshare", "--net", "/usr/bin/python3", "-c", R"(
import fcntl, socket, struct, time
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS: up
listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 30)
print("ready", flush=True)
while True:
    with socket.create_connection(listener.getsockname()) as client:
        client.send(b"get")
        with listener.accept()[0] as served: served.send(served.recv(9)), client.recv(9)
    time.sleep(0.002))"});
    program.wait_for(Stream::kOut, "ready");
    const Json report = systoll_json({"stat", "-p", std::to_string(program.pid()), "-d", "1s"});
    EXPECT_EQ(one_with(report.at("requests"), {{"side", "listener"}}).at("dropped_connections"), 0);
    EXPECT_THAT(report["summary"].get<std::string>(), HasSubstr("Each had a new connection"));
}

TEST(Standstills, AClientThatDoesNotReadHoldsUpItsServer) {
    const Json report = attach_to_python(R"(
import socket
listener = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(listener.getsockname())
served = listener.accept()[0]
print("ready", flush=True)
while True: served.sendall(bytes(1 << 20)))");
    EXPECT_THAT(finding(report, "slow-peer"), HasSubstr("A client reads slowly or not at all"));
}

TEST(Standstills, AThrottledThreadIsNamedBesideABusyOne) {
    const Json report = attach_to_python(R"(
import hashlib, threading, time
def admit(): time.sleep(0.02)
threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"", b"", 10**9)).start()
print("ready", flush=True)
while True: admit())",
                                         "1s");
    EXPECT_THAT(report["summary"].get<std::string>(),
                ContainsRegex("asleep on timers.* from admit"));
}

TEST(Standstills, AProgramInOneLongSleepShowsWhere) {
    const Json report = attach_to_python(R"(
import time
def back_off(): print("ready", flush=True), time.sleep(3600)
back_off())");
    EXPECT_THAT(report["summary"].get<std::string>(),
                ContainsRegex("were idle.* waiting for a timer .* from back_off"));
}

// The trace has parts of six sleeps, and the ends of five.
TEST(Standstills, SleepsThatTheTraceCutsKeepTheirLength) {
    const Json report = attach_to_python(R"(
import time
def back_off(): time.sleep(0.4)
print("ready", flush=True)
while True: back_off())",
                                         "2s");
    EXPECT_THAT(report["summary"].get<std::string>(),
                ContainsRegex("(39|4[0-2])[0-9]ms .* from back_off"));
}

// The peer answers at once, and the client reads on until the peer closes.
TEST(Standstills, AWaitThatFollowsAReplyIsNotLaidToTheReply) {
    Child peer({"/usr/bin/python3", "-uc", R"(
import socket, time
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1])
while True:
    with listener.accept()[0] as served: served.recv(9), served.send(b"ok"), time.sleep(0.3))"});
    const Json report = trace_command({"/usr/bin/python3", "-ISc", R"(
import socket, sys
for _ in range(4):
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as peer:
        peer.send(b"get"), peer.recv(9), peer.recv(9))",
                                       peer.read_line()});
    EXPECT_THAT(report["summary"].get<std::string>(), HasSubstr("missed the reply's end"));
}

TEST(Standstills, AParentLeadsToTheChildThatHangs) {
    const Json report = attach_to_python(R"(
import subprocess, threading
threading.Timer(2, print, ["ready"], {"flush": True}).start()
subprocess.run(["sleep", "4"]))");
    EXPECT_THAT(report["summary"].get<std::string>(),
                ContainsRegex("for a child.* sleep .* has been asleep just as long"));
}

Json attach_to_go(const Argv& arguments) {
    Child program(Argv{built_path("go-stuck")} + arguments);
    program.wait_for(Stream::kOut, "ready");
    const Scratch scratch;
    run_checked(systoll({"record", "-p", std::to_string(program.pid()), "-d", "1500ms", "-o",
                         scratch.path("trace")}));
    return systoll_json({"report", scratch.path("trace")});
}

TEST(Standstills, DeadlockedGoroutinesAreAHangWithTheirCode) {
    EXPECT_THAT(finding(attach_to_go({}), "hung"),
                ContainsRegex("[2-5] goroutines wait for a lock, in main.transfer"));
}

TEST(Standstills, GoroutinesThatNoOneListensToAreInTheSummary) {
    const Json report = attach_to_go({"sends"});
    EXPECT_THAT(finding_ids(report), IsEmpty());
    EXPECT_THAT(report["summary"].get<std::string>(),
                HasSubstr("about 300 goroutines wait for room in a channel, in main.publish"));
}

TEST(Standstills, DroppedDatagramsAreThoseSentAndNeverRead) {
    const Scratch scratch;
    const Json report = trace_command({"/usr/bin/python3", "-c", R"(
import socket, sys, time
ours, theirs = (socket.socket(socket.AF_INET, socket.SOCK_DGRAM) for _ in range(2))
ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
ours.bind(("127.0.0.1", 0))
ours.setblocking(False)
lost = 500
for _ in range(lost): theirs.sendto(b"x", ours.getsockname())
try:
    while ours.recv(9): lost -= 1
except BlockingIOError: open(sys.argv[1], "w").write(str(lost))
time.sleep(1.5))",
                                       scratch.path("lost")});
    EXPECT_TRUE(has(one_with(report["requests"], {{"kind", "udp"}}),
                    {{"dropped_datagrams", std::stoi(read_line(scratch.path("lost")))},
                     {"dropped_connections", nullptr},
                     {"count", nullptr},
                     {"connections", nullptr}}));
    EXPECT_THAT(finding(report, "packet-loss"), AllOf(HasSubstr("datagrams"), HasSubstr("RCVBUF")));
}

// One thread polls, and hands each ready connection to another.
TEST(Standstills, ADispatcherWaitsForRequests) {
    const Json report = attach_to_python(R"(
import os, queue, select, socket, threading, time
listener = socket.create_server(("127.0.0.1", 0))
if os.fork() == 0:
    client = socket.create_connection(listener.getsockname())
    while client.send(b"x") and client.recv(1): time.sleep(0.02)
    os._exit(0)
served, jobs, loop = listener.accept()[0], queue.SimpleQueue(), select.epoll()
def work():
    while jobs.get():
        served.recv(1), loop.modify(served, select.EPOLLIN | select.EPOLLONESHOT), served.send(b"y")
threading.Thread(target=work).start()
loop.register(served, select.EPOLLIN | select.EPOLLONESHOT)
print("ready", flush=True)
while True: jobs.put(loop.poll()))");
    EXPECT_GT(wait_ns_of(report, {{"syscall", "epoll_wait"}, {"rule", "request"}}),
              0.8 * report["duration_ns"].get<double>());
}

}  // namespace
}  // namespace systoll::test
