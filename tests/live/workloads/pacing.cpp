// Jobs that run for a time at some pace, and count their own calls.
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <latch>
#include <thread>

#include "base/clock.h"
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

// tickers PROCESSES: each uses five syscalls about twice a second, until the gate closes.
void tickers(const Arguments& arguments) {
    const int processes = number(arguments, 0);
    for (int i = 0; i < processes; i++) {
        spawn([i] {
            prctl(PR_SET_NAME, ("workload " + std::to_string(i)).c_str());
            pollfd input{STDIN_FILENO, 0, 0};
            while (poll(&input, 1, 400 + i % 200) == 0) {
                for (const int call : {SYS_getppid, SYS_getuid, SYS_getgid, SYS_gettid})
                    syscall(call);
            }
        });
    }
    ready();
    reap_children();
}

}  // namespace

Jobs pacing_jobs() {
    return {{"flat-out", flat_out},         {"paced", paced},    {"blocking", blocking},
            {"late-child", late_child},     {"phases", phases},  {"churn", churn},
            {"live-threads", live_threads}, {"tickers", tickers}};
}

}  // namespace systoll::workload
