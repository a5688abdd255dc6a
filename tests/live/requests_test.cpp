// Requests: their counts and times against the client's, their tails, and the sockets' health.
#include "../support/requests.h"

#include <fmt/core.h>

#include "../support/http.h"
#include "../support/tracing.h"
#include "base/text.h"

namespace systoll::test {
namespace {

bool has_unix_probes() {
    return read_file("/sys/kernel/btf/vmlinux").value().find("btf_trace_sock_recv_length") !=
           std::string::npos;
}

// It prints a line once it is ready, and waits for input.
Argv python_script(const std::string& script) {
    return {"/usr/bin/python3", "-u", "-c", "import os, socket, sys, time\n" + script};
}

// Traces the script from its first line of output to its second.
Json trace_script(Child& script, const Argv& options = {}) {
    script.read_line();
    Stat stat(Argv{"--json", "-p", std::to_string(script.pid())} + options);
    script.write("\n");
    script.read_line();
    return Json::parse(stat.interrupt());
}

constexpr const char* kPair = R"(
listener = socket.create_server(("127.0.0.1", 0))
def pair():
    client = socket.create_connection(listener.getsockname())
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = listener.accept()[0]
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return client, server
def exchange(client, server):
    client.send(b"?"); server.recv(9); server.send(b"!"); client.recv(9)
)";

Json side_of(const Json& report, const char* side) {
    return one_with(report.at("requests"), {{"side", side}});
}

class RequestShapes : public testing::TestWithParam<Argv> {};

TEST_P(RequestShapes, AreCountedAndTimed) {
    const bool is_unix = GetParam().at(1) == "unix";
    const PlantedServer server(GetParam().at(0), "sleep", is_unix);
    const Argv client{"http", server.address(), "count=200", "slow_every=20", GetParam().at(2)};
    if (is_unix && !has_unix_probes()) {
        EXPECT_THAT(trace_command({"true"}).at("unavailable").at("unix_requests"),
                    HasSubstr("6.3"));
        return;
    }
    const Conversation conversation = converse(server.pid(), client);
    const Json& row = conversation.listener;
    EXPECT_TRUE(has(row, {{"count", 200}, {"unanswered", 0}, {"unpaired", 0}, {"estimated", 0}}));
    EXPECT_TRUE(
        between(row.at("p50_ns"), 1000, 1.07 * conversation.client.at("p50_ns").get<double>()));
    EXPECT_TRUE(between(row.at("p99_ns"), 0.93 * 40e6,
                        1.07 * conversation.client.at("p99_ns").get<double>()));
    EXPECT_GT(row.at("calls_per_request"), 2);
    EXPECT_EQ(one_with(conversation.report.at("programs"), {{"name", row.at("program")}})
                  .at("request_p99_ns"),
              row.at("p99_ns"));
}

INSTANTIATE_TEST_SUITE_P(Requests, RequestShapes,
                         testing::Values(Argv{"loop", "tcp", "reconnects=0"},
                                         Argv{"pool", "tcp", "reconnects=1"},
                                         Argv{"forks", "tcp", "reconnects=1"},
                                         Argv{"threads", "unix", "reconnects=0"},
                                         Argv{"loop", "unix", "reconnects=1"}));

TEST(Requests, ASleepInAPoolIsTheTail) {
    expect_explained({"pool", "sleep", {"clock_nanosleep"}}, 1, {});
}

TEST(Tails, AStalledLoopIsQueuedBehindItsCode) {
    expect_explained(planted_tails().at(1), 3, {});
}

TEST(Tails, ASlowPeerIsFollowedUnderTheBudget) {
    expect_explained(planted_tails().at(3), 2, {"--budget", "1%"});
}

TEST(Tails, AWaitForAPeerHasItsCode) {
    expect_explained({"threads", "peer", {"waiting for tcp to", "from load_items"}}, 2, {});
}

TEST(Tails, ALockHasItsHolder) {
    expect_explained(planted_tails().at(5), 2, {});
}

TEST(Requests, ALostReplyIsTheTail) {
    const PlantedServer server("threads", "loss");
    const Conversation conversation =
        converse(server.pid(), {"http", server.address(), "count=100", "slow_every=40", "loses=1"});
    expect_first_line(conversation.listener, {"retransmitting a lost packet"});
    EXPECT_GE(conversation.listener.at("retransmits"), 2);
    EXPECT_GT(conversation.listener.at("p99_ns"),
              0.8 * conversation.client.at("p99_ns").get<double>());
}

// In each, the request follows the reply before it within one tick.
TEST(Requests, ThatHungBeforeTheTraceAreUnanswered) {
    Child script(python_script(kPair + std::string(R"(
pairs = [pair() for _ in range(6)]
for client, server in pairs:
    for _ in range(3): exchange(client, server)
for client, server in pairs[:2]: exchange(client, server); client.send(b"?"); server.recv(9)
pairs[2][0].send(b"?")
unaccepted = socket.create_connection(listener.getsockname())
time.sleep(0.5); print(); input(); print(); input())")));
    const std::uint64_t start_ns = now_ns();
    const Json report = trace_script(script);
    const auto longest_ns = static_cast<double>(now_ns() - start_ns);
    EXPECT_TRUE(has(side_of(report, "listener"),
                    {{"count", 0}, {"unanswered", 4}, {"accept_queue", 1}, {"connections", 6}}));
    EXPECT_TRUE(between(side_of(report, "listener").at("oldest_ns"), 0.48e9, longest_ns));
    EXPECT_TRUE(has(side_of(report, "peer"), {{"count", 0}, {"unanswered", 3}}));
    EXPECT_TRUE(between(side_of(report, "peer").at("oldest_ns"), 0.48e9, longest_ns));
}

// The delayed acknowledgement comes first, and overwrites the time of arrival.
TEST(Requests, ALongQueueIsTimed) {
    Child script(python_script(kPair + std::string(R"(
client, server = pair()
for _ in range(50): exchange(client, server)
print(); input()
start = time.monotonic_ns()
client.send(b"?"); time.sleep(0.3); server.recv(9); server.send(b"!"); client.recv(9)
print(); print(time.monotonic_ns() - start); input())")));
    const Json report = trace_script(script);
    const double took_ns = std::stod(script.read_line());
    for (const char* side : {"listener", "peer"}) {
        EXPECT_EQ(side_of(report, side).at("count"), 1);
        EXPECT_TRUE(between(side_of(report, side).at("max_ns"), 0.28e9, took_ns + 1e7));
    }
    EXPECT_TRUE(between(side_of(report, "listener").at("queue_ns"), 0.28e9, took_ns + 1e7));
    EXPECT_EQ(side_of(report, "peer").at("trips_per_request"), 1);
}

TEST(Requests, PipeliningIsSaidNotToPair) {
    Child script(python_script(kPair + std::string(R"(
client, server = pair()
print(); input()
client.send(b"?")
for _ in range(100):
    server.recv(1); client.send(b"?"); server.send(b"!"); client.recv(1)
print(); input())")));
    script.read_line();
    Stat stat({"--full", "-p", std::to_string(script.pid())});
    script.write("\n");
    script.read_line();
    const std::string text = join(split(stat.interrupt(), " \n"), " ");
    EXPECT_THAT(text, HasSubstr("99.0% of its exchanges overlapped"));
}

TEST(Requests, ThatEndBadlyAreToldApart) {
    Child script(python_script(kPair + std::string(R"(
given_up, stalled, upload, control, goodbye, logs = [pair() for _ in range(6)]
print(); input()
for client, server in given_up, stalled, control, goodbye:
    for _ in range(2): client.send(bytes(200)); server.recv(999); server.send(b"!"); client.recv(9)
given_up[0].send(bytes(200)); given_up[1].recv(999)
control[0].send(bytes(9)); control[1].recv(99)
goodbye[0].send(bytes(200)); goodbye[1].recv(999); goodbye[0].close(); goodbye[1].close()
upload[0].sendall(bytes(40_000)); upload[1].recv(40_000, socket.MSG_WAITALL)
for _ in range(9): logs[0].send(b"line"); logs[1].recv(99); time.sleep(0.01)
given_up[0].close(); given_up[1].close()
time.sleep(2.3)
stalled[1].send(b"the rest"); stalled[0].recv(99)
print(); input())")));
    const Json report = trace_script(script);
    for (const char* side : {"listener", "peer"})
        EXPECT_TRUE(has(side_of(report, side),
                        {{"count", 8}, {"abandoned", 1}, {"streamed", 1}, {"unanswered", 1}}));
}

TEST(Requests, UnixSocketsThatDifferAtTheEndAreKeptApart) {
    const Scratch folder;
    Child script(python_script(R"(
listeners = [socket.create_server(sys.argv[1] + name, family=socket.AF_UNIX) for name in "12"]
print(); input()
for listener in listeners + listeners[1:]:
    client = socket.socket(socket.AF_UNIX); client.connect(listener.getsockname())
    server = listener.accept()[0]
    client.send(b"?"); client.shutdown(socket.SHUT_WR)
    while server.recv(9): pass
    server.send(b"!"); server.close(); client.recv(9)
print(); input())") +
                 Argv{folder.path("app")});
    const Json report = trace_script(script);
    EXPECT_EQ(report.at("lost").at("total"), 0);
    for (const int number : {1, 2}) {
        EXPECT_EQ(
            all_with(report.at("requests"),
                     {{"name", folder.path("app") + std::to_string(number)}, {"count", number}})
                .size(),
            has_unix_probes() ? 2 : 0);
    }
}

TEST(Tails, ANewThreadWasQueuedBehindItsAcceptor) {
    Child script(python_script(kPair + std::string(R"(
import threading
def answer(server): server.recv(9); server.send(b"!")
def look_up_name(): time.sleep(0.05)
print(); input()
for number in range(100):
    client, server = pair()
    client.send(b"?")
    if number % 50 == 49: look_up_name()
    threading.Thread(target=answer, args=(server,)).start()
    client.recv(9)
print(); input())")));
    expect_first_line(side_of(trace_script(script), "listener"),
                      {"queued behind", "in clock_nanosleep"});
}

TEST(Tails, ATimerIsNotBlamedOnOtherRequests) {
    Child script(python_script(kPair + std::string(R"(
waiting, other = pair(), pair()
if os.fork() == 0:
    while True: other[0].send(b"?"); other[0].recv(9)
print(); input()
waiting[0].send(b"?"); waiting[1].recv(9)
for _ in range(50):
    other[1].recv(9); sum(range(50_000)); other[1].send(b"!")
waiting[1].send(b"!"); waiting[0].recv(9)
print(); input())")));
    const Json slowest = side_of(trace_script(script), "listener").at("slowest");
    EXPECT_THAT(slowest.dump(), HasSubstr("while its thread served other requests"));
}

TEST(Requests, AFullWindowIsSeen) {
    Child script(python_script(kPair + std::string(R"(
client, server = pair()
print(); input()
exchange(client, server)
server.setblocking(False)
for _ in range(30):
    try: server.send(bytes(1 << 20))
    except BlockingIOError: time.sleep(0.02)
print(); input())")));
    EXPECT_EQ(side_of(trace_script(script), "listener").at("zero_windows"), 1);
}

// In a network namespace of its own, where nothing else adds to the kernel's count.
TEST(Requests, DropsAreTheKernelsOwn) {
    Child script(Argv{"unshare", "--net"} + python_script(R"(
import fcntl, struct
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS: up
def drops():
    names, values = [line.split() for line in open("/proc/net/netstat")][:2]
    return int(values[names.index("ListenDrops")])
def flood(count):
    clients = [socket.socket() for _ in range(count)]
    for client in clients: client.setblocking(False); client.connect_ex(listener.getsockname())
    time.sleep(0.1)
    for client in clients: client.close()
listener = socket.create_server(("127.0.0.1", 0), backlog=4)
flood(10); before = drops()
print(); input()
flood(37)
print(); print(drops() - before); input())"));
    const Json row = side_of(trace_script(script), "listener");
    const int drops = std::stoi(script.read_line());
    EXPECT_GE(drops, 37);
    EXPECT_TRUE(has(row, {{"dropped_connections", drops}, {"backlog", 4}, {"accept_queue", 5}}));
}

double peak_mib_of(pid_t pid) {
    return std::stod(
               field_of(read_file(fmt::format("/proc/{}/status", pid)).value(), "VmHWM:").value()) /
           1024;
}

TEST(ManyConnections, AreCountedInBoundedMemory) {
    Child script(python_script(kPair + std::string(R"(
import resource, struct
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
print(); input()
held = []
for number in range(100_000):
    client, server = pair()
    exchange(client, server)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    if number < 10_000: held.append((client, server))
    if number == 5_000:  # each process has room for half
        if os.fork() == 0: input(); os._exit(0)
        held.clear()
del client, server
print(); input())")));
    script.read_line();
    Stat stat({"--json", "-p", std::to_string(script.pid())});
    const double before_mib = peak_mib_of(stat.pid());
    script.write("\n");
    script.read_line();
    EXPECT_LT(peak_mib_of(stat.pid()), before_mib + 32);
    const Json report = Json::parse(stat.interrupt());
    for (const char* side : {"listener", "peer"})
        EXPECT_TRUE(has(side_of(report, side),
                        {{"count", 100'000}, {"connections", 10'000}, {"unanswered", 0}}));
}

TEST(RequestMetrics, HaveAHistogramAndGaugesThatGoAway) {
    const PlantedServer server("threads", "sleep");
    Child metrics(systoll(
        {"serve", "--listen", "127.0.0.1:0", "-i", "200ms", "-p", std::to_string(server.pid())}));
    const int port = served_port(metrics);
    Child client(
        client_command({"http", server.address(), "count=50", "slow_every=10", "reconnects=1"}));
    client.write("\n");
    const std::string labels =
        fmt::format(R"({{comm="python3",side="listener",address="127.0.0.1:{}")", server.address());
    std::string text;
    ASSERT_TRUE(eventually([&] {
        text = response_to(port, kScrape);
        return text.find("systoll_requests_total" + labels + "} 50\n") != std::string::npos;
    })) << text;
    EXPECT_THAT(text, HasSubstr("systoll_request_duration_seconds_count" + labels + "} 50\n"));
    EXPECT_THAT(text, HasSubstr("systoll_request_duration_seconds_bucket" + labels +
                                ",le=\"0.033554432\"} 45\n"));
    EXPECT_TRUE(eventually([&] {
        return response_to(port, kScrape).find("systoll_requests_unanswered{") == std::string::npos;
    }));
}

TEST(Tails, AWaitInAPollIsThePeers) {
    const PlantedServer server("loop", "peer");
    const Json report =
        converse(server.pid(), {"http", server.address(), "count=20", "slow_every=2", "pause_us=0"})
            .report;
    const Json peer = one_with(report.at("requests"), {{"side", "peer"}});
    const auto waited_ns = peer.at("time_ns").get<double>();
    EXPECT_TRUE(between(
        one_with(report.at("objects"), {{"name", peer.at("name")}, {"side", "peer"}}).at("wait_ns"),
        0.9 * waited_ns, 1.1 * waited_ns));
}

TEST(Requests, AServerThatGetsNoneSaysWhereItListens) {
    Child script(python_script(R"(
listener = socket.create_server(("127.0.0.1", 0))
print(); input(); print(); input())"));
    const Json report = trace_script(script);
    EXPECT_THAT(
        report.at("summary").get<std::string>(),
        testing::ContainsRegex("listens on 127.0.0.1:[0-9]+, which other hosts cannot reach"));
    EXPECT_THAT(report.at("requests"), testing::IsEmpty());
}

TEST(Requests, AnIdleClientSaysWhatItKeepsOpen) {
    Child server(python_script(R"(
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1]); client = listener.accept(); input())"));
    const std::string port = server.read_line();
    Child script(python_script("peer = socket.create_connection(('127.0.0.1', " + port +
                               "))\nprint(); input()"));
    script.read_line();
    Stat stat({"--json", "-d", "300ms", "-p", std::to_string(script.pid())});
    EXPECT_THAT(Json::parse(stat.output()).at("summary").get<std::string>(),
                HasSubstr("idle connections open to 127.0.0.1:" + port));
}

TEST(Requests, CanBeLeftOut) {
    const Json report = trace({"calls", "1"}, {"--no-requests"});
    EXPECT_TRUE(report.at("requests").is_null());
    EXPECT_THAT(report.at("unavailable").at("requests"), HasSubstr("--no-requests"));
}

}  // namespace
}  // namespace systoll::test
