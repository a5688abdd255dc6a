// Jobs that time their own waits and work, for traces under a budget.
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <thread>

#include "base/clock.h"
#include "loopback.h"
#include "workload.h"

namespace systoll::workload {
namespace {

// How long this thread has slept, but for a constant: the clock, less its time running and queued.
std::uint64_t sleep_clock_ns() {
    return now_ns() - now_ns(CLOCK_THREAD_CPUTIME_ID) - queued_ns();
}

// rare-waits ROUNDS WAIT_MS FOLDER: once a second it waits that long for a file lock, for a reply,
// and to open a FIFO.
void rare_waits(const Arguments& arguments) {
    const std::string lock = arguments.at(2) + "/lock";
    const std::string fifo = arguments.at(2) + "/fifo";
    require(mkfifo(fifo.c_str(), 0600) == 0, "mkfifo");
    const int ours = open(lock.c_str(), O_RDWR | O_CREAT, 0600);
    const int theirs = open(lock.c_str(), O_RDWR);
    Loopback peer;
    const int client = peer.dial();
    const int server = peer.take();
    report("port", peer.port());
    // The kernel may miscount the queueing of a thread that it moves.
    pin(allowed_cpus().front());
    ready();
    std::map<std::string, std::uint64_t> slept_ns;
    const auto plant = [&](const char* name, const auto& wait, const auto& release) {
        sleep_for(kSecond / 3);
        const std::uint64_t start_ns = sleep_clock_ns();
        const std::jthread holder([&] {
            sleep_for(number(arguments, 1) * kMillisecond);
            release();
        });
        wait();
        slept_ns[name] += sleep_clock_ns() - start_ns;
    };
    char byte = 0;
    for (int round = 0; round < number(arguments, 0); round++) {
        flock(theirs, LOCK_EX);
        plant("flock", [&] { flock(ours, LOCK_EX); }, [&] { flock(theirs, LOCK_UN); });
        flock(ours, LOCK_UN);
        plant(
            "recvfrom", [&] { send(client, "?", 1, 0), recv(client, &byte, 1, 0); },
            [&] { require(read(server, &byte, 1) == 1, "read"), send(server, "!", 1, 0); });
        plant(
            "openat", [&] { close(open(fifo.c_str(), O_RDONLY)); },
            [&] { close(open(fifo.c_str(), O_RDWR)); });
    }
    for (const auto& [name, ns] : slept_ns) report(name, ns);
}

// switches: two threads on one CPU pass a byte back and forth, for ever.
void switches(const Arguments& /*arguments*/) {
    std::array<int, 2> there{};
    std::array<int, 2> back{};
    require(pipe(there.data()) == 0 && pipe(back.data()) == 0, "pipe");
    pin(allowed_cpus().back());
    ready();
    const auto relay = [](int from, int to) {
        for (char byte = 0; read(from, &byte, 1) == 1 && write(to, &byte, 1) == 1;) continue;
    };
    const std::jthread other(relay, there[0], back[1]);
    require(write(there[1], "x", 1) == 1, "write");
    relay(back[0], there[1]);
}

// in-step MS PHASE_PCT: at that point of each tick's period it wakes, computes for a quarter of the
// period, and reads for a quarter.
void in_step(const Arguments& arguments) {
    const int zero = open("/dev/zero", O_RDONLY);
    std::vector<char> buffer(1 << 20);
    pin(allowed_cpus().front());
    ready();
    const std::uint64_t period_ns = tick_ns();
    for (const std::uint64_t last_ns = now_ns(CLOCK_MONOTONIC_COARSE);
         now_ns(CLOCK_MONOTONIC_COARSE) == last_ns;)
        continue;
    const std::uint64_t start_ns = now_ns() + period_ns * number(arguments, 1) / 100;
    const std::uint64_t slept_ns = sleep_clock_ns();
    const std::uint64_t cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    std::uint64_t computing_ns = 0;
    for (std::uint64_t at_ns = 0; at_ns < number(arguments, 0) * kMillisecond; at_ns += period_ns) {
        sleep_until(start_ns + at_ns);
        const std::uint64_t before_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
        while (now_ns() < start_ns + at_ns + period_ns / 4) continue;
        computing_ns += now_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
        while (now_ns() < start_ns + at_ns + period_ns / 2)
            require(read(zero, buffer.data(), buffer.size()) > 0, "read");
    }
    report("computing_ns", computing_ns);
    report("calling_ns", now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns - computing_ns);
    report("slept_ns", sleep_clock_ns() - slept_ns);
}

// slow-http MS: answers each connection after that long, and closes it.
void slow_http(const Arguments& arguments) {
    const Loopback listener;
    report("port", listener.port());
    ready();
    // With no length, a proxy may wait a second time, for the close.
    constexpr std::string_view kReply = "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n";
    for (std::array<char, 4096> request{};;) {
        const int client = listener.take();
        recv(client, request.data(), request.size(), 0);
        sleep_for(number(arguments, 0) * kMillisecond);
        send(client, kReply.data(), kReply.size(), 0);
        close(client);
    }
}

// http-client PORT COUNT PERIOD_MS: a connection for each request.
void http_client(const Arguments& arguments) {
    Loopback server(number(arguments, 0));
    ready();
    constexpr std::string_view kRequest = "GET /slow HTTP/1.0\r\n\r\n";
    const std::uint64_t start_ns = now_ns();
    std::uint64_t waited_ns = 0;
    for (int i = 0; i < number(arguments, 1); i++) {
        sleep_until(start_ns + kMillisecond * i * number(arguments, 2));
        const std::uint64_t asked_ns = now_ns();
        const int fd = server.dial();
        send(fd, kRequest.data(), kRequest.size(), 0);
        for (std::array<char, 4096> reply{}; recv(fd, reply.data(), reply.size(), 0) > 0;) continue;
        waited_ns += now_ns() - asked_ns;
        close(fd);
    }
    report("waited_ns", waited_ns);
}

// writer MS: flat out, a byte at a time to /dev/null.
void writer(const Arguments& arguments) {
    const int fd = open("/dev/null", O_WRONLY);
    ready();
    for (const std::uint64_t end_ns = now_ns() + number(arguments, 0) * kMillisecond;
         now_ns() < end_ns;) {
        for (int i = 0; i < 100; i++) require(write(fd, "x", 1) == 1, "write");
    }
}

[[gnu::noinline]] std::uint64_t lost_at_depth(int depth, std::uint64_t length_ns) {
    std::uint64_t lost_ns = 0;
    std::uint64_t time_ns = now_ns();
    for (const std::uint64_t end_ns = time_ns + length_ns; depth == 0 && time_ns < end_ns;) {
        const std::uint64_t before_ns = std::exchange(time_ns, now_ns());
        lost_ns += time_ns - before_ns > kMicrosecond ? time_ns - before_ns : 0;
    }
    const volatile std::uint64_t below_ns =
        depth > 0 ? lost_at_depth(depth - 1, length_ns) : lost_ns;
    return below_ns;
}

// gaps MS DEPTH: reads the clock that many frames down, and adds up the gaps between readings.
void gaps(const Arguments& arguments) {
    ready();
    report("lost_ns", lost_at_depth(number(arguments, 1), number(arguments, 0) * kMillisecond));
}

}  // namespace

Jobs timekeeping_jobs() {
    return {{"rare-waits", rare_waits},
            {"switches", switches},
            {"in-step", in_step},
            {"slow-http", slow_http},
            {"http-client", http_client},
            {"writer", writer},
            {"gaps", gaps}};
}

}  // namespace systoll::workload
