// Jobs that run for a time at some pace, and count their own calls.
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <latch>
#include <thread>

#include "base/clock.h"
#include "loopback.h"
#include "workload.h"

namespace systoll::workload {
namespace {

std::uint64_t milliseconds(const Arguments& arguments, std::size_t index) {
    return number(arguments, index) * kMillisecond;
}

std::uint64_t call_until(std::uint64_t end_ns) {
    std::uint64_t calls = 0;
    for (; now_ns() < end_ns; calls += 200) null_calls(200);
    return calls;
}

// flat-out MS
void flat_out(const Arguments& arguments) {
    ready();
    report("calls", call_until(now_ns() + milliseconds(arguments, 0)));
}

// paced MS PERIOD_US COUNT [NAME]: that many calls at the start of each period.
void paced(const Arguments& arguments) {
    if (arguments.size() > 3) prctl(PR_SET_NAME, arguments[3].c_str());
    ready();
    const std::uint64_t start_ns = now_ns();
    const std::uint64_t period_ns = number(arguments, 1) * kMicrosecond;
    const int count = number(arguments, 2);
    const std::uint64_t periods = milliseconds(arguments, 0) / period_ns;
    for (std::uint64_t i = 1; i <= periods; i++) {
        null_calls(count);
        sleep_until(start_ns + i * period_ns);
    }
    report("calls", periods * count);
}

void compute(int steps) {
    std::uint64_t value = 3;
    for (int step = 0; step < steps; step++) {
        value *= value + 1;
        asm volatile("" : "+r"(value));
    }
}

// computes MS STEPS: that many multiplications after each call.
void computes(const Arguments& arguments) {
    ready();
    const int steps = number(arguments, 1);
    std::uint64_t calls = 0;
    for (const std::uint64_t end_ns = now_ns() + milliseconds(arguments, 0); now_ns() < end_ns;) {
        for (int i = 0; i < 1000; i++, calls++) {
            null_calls(1);
            compute(steps);
        }
    }
    report("calls", calls);
}

// alternates MS COUNT SPIN_MS: that many calls, then that long watching the clock, and again.
void alternates(const Arguments& arguments) {
    ready();
    std::uint64_t calls = 0;
    for (const std::uint64_t end_ns = now_ns() + milliseconds(arguments, 0); now_ns() < end_ns;) {
        null_calls(number(arguments, 1));
        calls += number(arguments, 1);
        for (const std::uint64_t until_ns = now_ns() + milliseconds(arguments, 2);
             now_ns() < until_ns;)
            compute(1000);
    }
    report("calls", calls);
}

// read-loop MS: flat out, a read of 8 bytes and then two null calls. SIGUSR1 ends it early.
void reads(const Arguments& arguments) {
    static volatile std::sig_atomic_t is_ended = 0;
    (void)std::signal(SIGUSR1, [](int) { is_ended = 1; });
    const int zero = open("/dev/zero", O_RDONLY);
    ready();
    std::uint64_t turns = 0;
    const std::uint64_t end_ns = now_ns() + milliseconds(arguments, 0);
    while (now_ns() < end_ns && is_ended == 0) {
        for (int i = 0; i < 100; i++, turns++) {
            std::uint64_t word = 0;
            require(pread(zero, &word, sizeof word, 0) == sizeof word, "pread");
            null_calls(2);
        }
    }
    report("reads", turns);
    report("calls", 2 * turns);
}

// rare MS: flat out, with a getuid every 20 ms.
void rare(const Arguments& arguments) {
    ready();
    const std::uint64_t turns = number(arguments, 0) / 20;
    std::uint64_t calls = 0;
    for (std::uint64_t turn = 0; turn < turns; turn++) {
        calls += call_until(now_ns() + 20 * kMillisecond);
        syscall(SYS_getuid);
    }
    report("calls", calls);
    report("rare_calls", turns);
}

// fork-storm MS: children one after another, each making 20 calls.
void fork_storm(const Arguments& arguments) {
    ready();
    std::uint64_t children = 0;
    for (const std::uint64_t end_ns = now_ns() + milliseconds(arguments, 0); now_ns() < end_ns;
         children++) {
        spawn([] { null_calls(20); });
        reap_children();
    }
    report("calls", 20 * children);
    report("children", children);
}

// requests PORT PERIOD_US TEXT: sends the text to a loopback port that often, and reads the
// replies.
void requests(const Arguments& arguments) {
    const int peer = socket(AF_INET, SOCK_STREAM, 0);
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons(number(arguments, 0));
    require(connect(peer, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0, "connect");
    ready();
    std::array<char, 1 << 16> reply{};
    for (std::uint64_t next_ns = now_ns();;
         sleep_until(next_ns += number(arguments, 1) * kMicrosecond)) {
        require(write(peer, arguments[2].data(), arguments[2].size()) > 0, "write");
        require(read(peer, reply.data(), reply.size()) > 0, "read");
    }
}

// blocking MS POLL_MS: flat out on one thread, while another alternates a 20 ms nanosleep with a
// ppoll of that length.
void blocking(const Arguments& arguments) {
    ready();
    const std::uint64_t end_ns = now_ns() + milliseconds(arguments, 0);
    const std::jthread caller(call_until, end_ns);
    const timespec length = to_timespec(20 * kMillisecond);
    const timespec poll_length = to_timespec(milliseconds(arguments, 1));
    std::uint64_t polled_ns = 0;
    std::uint64_t slept_ns = 0;
    for (std::uint64_t start_ns = now_ns(); start_ns < end_ns; start_ns = now_ns()) {
        ppoll(nullptr, 0, &poll_length, nullptr);
        const std::uint64_t middle_ns = now_ns();
        syscall(SYS_nanosleep, &length, nullptr);
        polled_ns += middle_ns - start_ns;
        slept_ns += now_ns() - middle_ns;
    }
    report("polled_ns", polled_ns);
    report("slept_ns", slept_ns);
}

// late-child MS: flat out, and halfway forks a child that calls getpgid flat out.
void late_child(const Arguments& arguments) {
    ready();
    const std::uint64_t end_ns = now_ns() + milliseconds(arguments, 0);
    call_until(end_ns - milliseconds(arguments, 0) / 2);
    report("child", spawn([end_ns] {
               while (now_ns() < end_ns) syscall(SYS_getpgid, 0);
           }));
    reap_children();
}

// phases MS: flat out for that long each time the gate opens.
void phases(const Arguments& arguments) {
    report("pid", getpid());
    for (int round = 1; gate(); round++) {
        call_until(now_ns() + milliseconds(arguments, 0));
        report("round", round);
    }
}

// churn PROCESSES COUNT: children one after another, each making that many calls.
void churn(const Arguments& arguments) {
    ready();
    const int count = number(arguments, 1);
    for (int i = 0; i < number(arguments, 0); i++) {
        spawn([count] { null_calls(count); });
        reap_children();
    }
}

// live-threads THREADS COUNT: all alive at once.
void live_threads(const Arguments& arguments) {
    ready();
    struct Shared {
        std::latch all_alive;
        int count;
    } shared{std::latch(number(arguments, 0)), number(arguments, 1)};
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 1 << 16);
    std::vector<pthread_t> threads(number(arguments, 0));
    for (pthread_t& thread : threads) {
        const auto body = [](void* argument) -> void* {
            auto& with = *static_cast<Shared*>(argument);
            with.all_alive.arrive_and_wait();
            null_calls(with.count);
            return nullptr;
        };
        require(pthread_create(&thread, &small_stack, body, &shared) == 0, "pthread_create");
    }
    for (const pthread_t thread : threads) pthread_join(thread, nullptr);
}

void tick_until_gate_closes(int index) {
    pollfd input{STDIN_FILENO, 0, 0};
    while (poll(&input, 1, 400 + index % 200) == 0) {
        for (const int call : {SYS_getppid, SYS_getuid, SYS_getgid, SYS_gettid}) syscall(call);
    }
}

// tickers PROCESSES [later]: each uses five syscalls about twice a second, until the gate closes.
// They start before the gate, or after it.
void tickers(const Arguments& arguments) {
    const int processes = number(arguments, 0);
    if (arguments.size() > 1) ready();
    for (int i = 0; i < processes; i++) {
        spawn([i] {
            prctl(PR_SET_NAME, ("workload " + std::to_string(i)).c_str());
            tick_until_gate_closes(i);
        });
    }
    if (arguments.size() == 1) ready();
    reap_children();
}

// ticking-threads THREADS: likewise.
void ticking_threads(const Arguments& arguments) {
    std::vector<std::jthread> threads(number(arguments, 0));
    for (int i = 0; std::jthread & thread : threads)
        thread = std::jthread(tick_until_gate_closes, i++);
    ready();
}

// ticking-connections COUNT: each carries a request and a reply twice a second, likewise.
void ticking_connections(const Arguments& arguments) {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    Loopback loopback;
    std::vector<std::pair<int, int>> pairs(number(arguments, 0));
    for (auto& [client, server] : pairs) {
        client = loopback.dial();
        server = loopback.take();
    }
    const std::jthread talker([&] {
        pollfd input{STDIN_FILENO, 0, 0};
        for (char byte = 0; poll(&input, 1, 400) == 0;) {
            for (const auto& [client, server] : pairs)
                require(write(client, &byte, 1) == 1 && read(server, &byte, 1) == 1 &&
                            write(server, &byte, 1) == 1 && read(client, &byte, 1) == 1,
                        "exchange");
        }
    });
    ready();
}

}  // namespace

Jobs pacing_jobs() {
    return {{"flat-out", flat_out},
            {"paced", paced},
            {"blocking", blocking},
            {"late-child", late_child},
            {"phases", phases},
            {"churn", churn},
            {"live-threads", live_threads},
            {"tickers", tickers},
            {"computes", computes},
            {"alternates", alternates},
            {"rare", rare},
            {"read-loop", reads},
            {"fork-storm", fork_storm},
            {"requests", requests},
            {"ticking-threads", ticking_threads},
            {"ticking-connections", ticking_connections}};
}

}  // namespace systoll::workload
