// Jobs that make threads and processes.
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <latch>
#include <thread>

#include "workload.h"

namespace systoll::workload {
namespace {

// Holds back child processes until their parent opens it.
class Barrier {
public:
    Barrier() { require(pipe(ends_.data()) == 0, "pipe"); }
    void open() const { close(ends_[1]); }
    void wait() const {
        char byte = 0;
        close(ends_[1]);
        require(read(ends_[0], &byte, 1) == 0, "read");
    }

private:
    std::array<int, 2> ends_{};
};

// thread-pool THREADS: they start when the gate opens. When it opens again, each makes one call.
void thread_pool(const Arguments& arguments) {
    std::latch go(1);
    std::vector<std::jthread> pool;
    ready();
    while (std::ssize(pool) < number(arguments, 0)) {
        pool.emplace_back([&] {
            go.wait();
            null_calls(1);
        });
    }
    report("round", 1);
    gate();
    go.count_down();
}

// short-threads THREADS COUNT
void short_threads(const Arguments& arguments) {
    ready();
    for (int i = 0; i < number(arguments, 0); i++) {
        std::thread(null_calls, number(arguments, 1)).join();
    }
}

// thread-for-each-job MS SLEEP_US: one at a time. Each sleeps once, unless that is 0.
void thread_for_each_job(const Arguments& arguments) {
    using Clock = std::chrono::steady_clock;
    const std::chrono::microseconds sleep(number(arguments, 1));
    std::chrono::nanoseconds slept{};
    ready();
    const Clock::time_point end = Clock::now() + std::chrono::milliseconds(number(arguments, 0));
    while (Clock::now() < end) {
        std::thread([&] {
            if (sleep.count() == 0) return;
            const std::uint64_t earlier_ns = queued_ns();
            const Clock::time_point start = Clock::now();
            std::this_thread::sleep_for(sleep);
            slept += Clock::now() - start;
            slept -= std::chrono::nanoseconds(queued_ns() - earlier_ns);
        }).join();
    }
    report("slept_ns", slept.count());
}

// every-cpu COUNT: a thread pinned to each CPU that is online when the gate opens.
void every_cpu(const Arguments& arguments) {
    ready();
    const std::vector<int> cpus = allowed_cpus();
    report("cpus", cpus.size());
    std::latch start(std::ssize(cpus));
    std::vector<std::jthread> threads;
    threads.reserve(cpus.size());
    for (const int cpu : cpus) {
        threads.emplace_back([&, cpu] {
            pin(cpu);
            start.arrive_and_wait();
            null_calls(number(arguments, 0));
        });
    }
}

// racers: two threads, behind many idle ones, fail the same unused calls in the same new ways at
// the same moment. A seccomp filter returns whatever errno they ask for.
void racers(const Arguments& /*arguments*/) {
    constexpr int kFirstCall = 600;
    std::array<sock_filter, 6> code{{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, kFirstCall, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
        BPF_STMT(BPF_ALU | BPF_OR | BPF_K, SECCOMP_RET_ERRNO),
        BPF_STMT(BPF_RET | BPF_A, 0),
    }};
    const sock_fprog filter{code.size(), code.data()};
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
            "seccomp");
    const std::vector<int> cpus = allowed_cpus();
    require(cpus.size() >= 2, "two CPUs are needed");
    std::latch start(1);
    std::atomic<int> arrivals = 0;
    const auto race = [&](int side) {
        pin(cpus.at(side));
        start.wait();
        for (int turn = 0; turn < 2000; turn++) {
            for (arrivals++; arrivals < 2 * (turn + 1);) continue;
            // One side makes each row by itself, so that the other shares it.
            if (turn % 5 > 0 || side == 0) syscall(kFirstCall + turn / 5, 1 + turn % 5 * 32);
        }
    };
    std::vector<std::jthread> threads;
    threads.reserve(34);
    for (int i = 0; i < 32; i++) threads.emplace_back([&] { start.wait(); });
    for (const int side : {0, 1}) threads.emplace_back(race, side);
    ready();
    start.count_down();
}

// two-threads: "first" makes 100 calls, "second" 200 and the leader 400. All exist before the gate.
void two_threads(const Arguments& /*arguments*/) {
    std::latch start(1);
    const auto launch = [&start](const char* name, int count) {
        std::latch named(1);
        std::jthread thread([&start, &named, name, count] {
            prctl(PR_SET_NAME, name);
            report(name, gettid());
            named.count_down();
            start.wait();
            null_calls(count);
        });
        named.wait();
        return thread;
    };
    const std::jthread first = launch("first", 100);
    const std::jthread second = launch("second", 200);
    ready();
    start.count_down();
    null_calls(400);
}

// forks COUNT
void forks(const Arguments& arguments) {
    ready();
    for (int i = 0; i < number(arguments, 0); i++) {
        spawn([] {});
        reap_children();
    }
}

// crowd PROCESSES COUNT: children that are all alive at once.
void crowd(const Arguments& arguments) {
    const Barrier barrier;
    ready();
    for (int i = 0; i < number(arguments, 0); i++) {
        spawn([&] {
            barrier.wait();
            null_calls(number(arguments, 1));
        });
    }
    barrier.open();
    reap_children();
}

// server: the parent makes 1 call. A worker and its own child, forked before the gate, make 10 and
// 100; a worker forked after it makes 1,000.
void server(const Arguments& /*arguments*/) {
    const Barrier forked;
    const Barrier start;
    spawn([&] {
        spawn([&] {
            forked.open();
            start.wait();
            null_calls(100);
        });
        forked.open();
        start.wait();
        null_calls(10);
        reap_children();
    });
    forked.wait();
    ready();
    start.open();
    null_calls(1);
    spawn([] { null_calls(1000); });
    reap_children();
}

// reuse-pid: two children in turn with one pid, making 100 and then 200 calls.
void reuse_pid(const Arguments& /*arguments*/) {
    ready();
    pid_t pid = spawn([] { null_calls(100); });
    reap_children();
    clone_args request{};
    request.exit_signal = SIGCHLD;
    request.set_tid = reinterpret_cast<std::uintptr_t>(&pid);
    request.set_tid_size = 1;
    const long again = syscall(SYS_clone3, &request, sizeof request);
    if (again == 0) {
        null_calls(200);
        _exit(0);
    }
    require(again == pid, "clone3");
    reap_children();
    report("reused", pid);
}

// thread-exec COUNT: a thread that is not the leader turns the process into `rounds COUNT`.
void thread_exec(const Arguments& arguments) {
    ready();
    std::thread([&] {
        execl("/proc/self/exe", "workload", "rounds", arguments.at(0).c_str(), nullptr);
        require(false, "execve");
    }).join();
}

}  // namespace

Jobs process_jobs() {
    return {{"racers", racers},
            {"short-threads", short_threads},
            {"thread-for-each-job", thread_for_each_job},
            {"thread-pool", thread_pool},
            {"every-cpu", every_cpu},
            {"two-threads", two_threads},
            {"forks", forks},
            {"crowd", crowd},
            {"server", server},
            {"reuse-pid", reuse_pid},
            {"thread-exec", thread_exec}};
}

}  // namespace systoll::workload
