// Jobs that have one thing wrong with them, or nearly.
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <fstream>
#include <thread>

#include "base/clock.h"
#include "loopback.h"
#include "workload.h"

namespace systoll::workload {
namespace {

void spin_for_steps(int steps) {
    std::uint64_t state = 1;
    for (int i = 0; i < steps; i++) {
        state = state * 6364136223846793005 + 1;
        asm volatile("" : "+r"(state));
    }
}

template <typename Body>
void timed(const Body& body) {
    ready();
    const std::uint64_t start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    body();
    report("cpu_ns", now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

// working CALLS STEPS: computes for that many steps before each null call.
void working(const Arguments& arguments) {
    const int calls = number(arguments, 0);
    const int steps = number(arguments, 1);
    timed([&] {
        for (int i = 0; i < calls; i++) {
            spin_for_steps(steps);
            null_calls(1);
        }
    });
}

// failing COUNT FAILURES: of every ten calls to access, that many fail.
void failing(const Arguments& arguments) {
    const int count = number(arguments, 0);
    const int failures = number(arguments, 1);
    ready();
    for (int i = 0; i < count; i++)
        faccessat(AT_FDCWD, i % 10 < failures ? "/dev/absent" : "/dev", F_OK, 0);
}

// clock COUNT ID: reads that clock by a real syscall.
void read_clock(const Arguments& arguments) {
    const int count = number(arguments, 0);
    const int id = number(arguments, 1);
    timespec now{};
    ready();
    for (int i = 0; i < count; i++) syscall(SYS_clock_gettime, id, &now);
}

// rivals THREADS MS: they compute on one CPU for that long.
void rivals(const Arguments& arguments) {
    pin(allowed_cpus().front());
    ready();
    const std::uint64_t end_ns = now_ns() + number(arguments, 1) * kMillisecond;
    std::vector<std::jthread> threads(number(arguments, 0));
    for (std::jthread& thread : threads) {
        thread = std::jthread([end_ns] {
            while (now_ns() < end_ns) spin_for_steps(100'000);
        });
    }
}

// slow FIFO: waits 50 ms each on a socket, a pipe and the named pipe, which it makes.
void slow(const Arguments& arguments) {
    std::array<int, 2> sockets{};
    std::array<int, 2> pipe_ends{};
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()) == 0 &&
                pipe(pipe_ends.data()) == 0 && mkfifo(arguments.at(0).c_str(), 0600) == 0,
            "making them");
    const int fifo = open(arguments.at(0).c_str(), O_RDWR);
    ready();
    for (const auto& ends : {sockets, pipe_ends, std::array{fifo, fifo}}) {
        const std::jthread writer([&] {
            sleep_for(50 * kMillisecond);
            require(write(ends[1], "x", 1) == 1, "write");
        });
        char byte = 0;
        require(read(ends[0], &byte, 1) == 1, "read");
    }
}

// pieces NODELAY: asks a child 30 questions, each in two writes.
void pieces(const Arguments& arguments) {
    Loopback address;
    report("port", address.port());
    std::array<char, 2> question{};
    spawn([&] {
        const int served = address.take();
        while (recv(served, question.data(), 2, MSG_WAITALL) == 2) send(served, "!", 1, 0);
    });
    const int client = address.dial();
    const int no_delay = number(arguments, 0);
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &no_delay, sizeof no_delay);
    ready();
    for (int i = 0; i < 30; i++)
        require(send(client, "a", 1, 0) + send(client, "b", 1, 0) +
                        recv(client, question.data(), 1, 0) ==
                    3,
                "a question");
    close(client);
    reap_children();
}

#ifdef __x86_64__
// jit COUNT: calls getppid from generated code, which it lists in its perf map.
void jit(const Arguments& arguments) {
    // push rbp; mov rbp, rsp; mov eax, 110; syscall; pop rbp; ret
    constexpr auto kCode = std::to_array<unsigned char>(
        {0x55, 0x48, 0x89, 0xe5, 0xb8, 110, 0, 0, 0, 0x0f, 0x05, 0x5d, 0xc3});
    void* page = mmap(nullptr, kCode.size(), PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(page != MAP_FAILED, "mmap");
    std::memcpy(page, kCode.data(), kCode.size());
    const std::string map = "/tmp/perf-" + std::to_string(getpid()) + ".map";
    std::ofstream(map) << std::hex << reinterpret_cast<std::uintptr_t>(page) << ' ' << kCode.size()
                       << " LazyCompile:hot loop\n";
    ready();
    for (int i = number(arguments, 0); i > 0; i--) reinterpret_cast<void (*)()>(page)();
    sleep_for(300 * kMillisecond);
    unlink(map.c_str());
}
#endif

}  // namespace

Jobs symptom_jobs() {
    return {
        {"working", working}, {"failing", failing}, {"clock", read_clock},
        {"rivals", rivals},   {"slow", slow},       {"pieces", pieces},
#ifdef __x86_64__
        {"jit", jit},
#endif
    };
}

}  // namespace systoll::workload
