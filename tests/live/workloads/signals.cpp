// Jobs that handle signals.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <string_view>
#include <thread>

#include "base/clock.h"
#include "workload.h"

namespace systoll::workload {
namespace {

std::atomic<int>& handled() {
    static std::atomic<int> count;
    return count;
}

void handle_usr1(int flags) {
    struct sigaction action{};
    action.sa_handler = [](int) { handled()++; };
    action.sa_flags = flags;
    require(sigaction(SIGUSR1, &action, nullptr) == 0, "sigaction");
}

// signals COUNT: each handler interrupts sigsuspend, so rt_sigreturn "returns" -EINTR.
void signals(const Arguments& arguments) {
    sigset_t usr1{};
    const sigset_t none{};
    sigaddset(&usr1, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &usr1, nullptr);
    handle_usr1(0);
    ready();
    for (int i = 0; i < number(arguments, 0); i++) {
        kill(getpid(), SIGUSR1);
        syscall(SYS_rt_sigsuspend, &none, sizeof(std::uint64_t));
    }
    report("handled", handled());
}

bool is_asleep(int stat_fd) {
    std::array<char, 64> stat{};
    require(pread(stat_fd, stat.data(), stat.size() - 1, 0) > 0, "pread");
    return std::string_view(stat.data()).find(") S ") != std::string_view::npos;
}

// interrupted COUNT restart|fail: signals interrupt a blocked read COUNT times; then it gets a
// byte.
void interrupted(const Arguments& arguments) {
    const int count = number(arguments, 0);
    const int stat_fd = open("/proc/thread-self/stat", O_RDONLY);
    std::array<int, 2> ends{};
    require(pipe(ends.data()) == 0, "pipe");
    handle_usr1(arguments.at(1) == "restart" ? SA_RESTART : 0);
    ready();

    const std::jthread interrupter([&] {
        for (int sent = 0; sent < count; sent++) {
            while (handled() < sent || !is_asleep(stat_fd)) sleep_for(kMillisecond);
            tgkill(getpid(), getpid(), SIGUSR1);
        }
        while (handled() < count) sleep_for(kMillisecond);
        require(write(ends[1], "x", 1) == 1, "write");
    });
    int failures = 0;
    for (char byte = 0; read(ends[0], &byte, 1) != 1; failures++) require(errno == EINTR, "read");
    report("failures", failures);
}

}  // namespace

Jobs signal_jobs() {
    return {{"signals", signals}, {"interrupted", interrupted}};
}

}  // namespace systoll::workload
