#include "run/watch.h"

#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

namespace systoll {
namespace {

// Older kernels have no descriptor for a thread, so threads are polled.
constexpr std::uint64_t kThreadPoll = 100 * kMillisecond;
constexpr const char* kCheckTheId =
    "check the id with ps; in a container, use the id that systoll's own pid namespace shows";

bool task_exists(pid_t tid) {
    return sched_getscheduler(tid) >= 0 || errno != ESRCH;
}

bool has_exited(pid_t tid) {
    const auto state =
        field_of(read_file(fmt::format("/proc/{}/status", tid)).value_or(""), "State");
    return !task_exists(tid) || (state && state->starts_with('Z'));
}

pid_t own_group() {
    return getpgrp() == getpid() ? getpid() : -1;
}

}  // namespace

Watch::Watch() {
    raise_descriptor_limit();
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    struct sigaction hangup{};
    sigaction(SIGHUP, nullptr, &hangup);
    if (hangup.sa_handler != SIG_IGN) sigaddset(&ending, SIGHUP);  // nohup keeps its meaning
    sigset_t blocked = ending;
    sigaddset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    signals_ = Fd(signalfd(-1, &ending, SFD_CLOEXEC));
    if (!signals_) throw Error::system("cannot wait for signals");
}

void Watch::add_process(pid_t pid) {
    Fd process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
    if (!process) {
        const int code = errno;
        if (!task_exists(pid)) throw Error(fmt::format("there is no process {}", pid), kCheckTheId);
        if (code == EINVAL || code == ENOENT)
            throw Error(fmt::format("{} is a thread, not a process", pid),
                        fmt::format("use -t {}", pid));
        throw Error::system(fmt::format("cannot watch process {}", pid), code);
    }
    processes_.push_back(std::move(process));
    watching_ = true;
}

void Watch::add_thread(pid_t tid) {
    if (!task_exists(tid)) throw Error(fmt::format("there is no thread {}", tid), kCheckTheId);
    threads_.push_back(tid);
    watching_ = true;
}

void Watch::forget_tasks() {
    processes_.clear();
    threads_.clear();
    watching_ = false;
}

Watch::Event Watch::wait_until(std::uint64_t deadline_ns, int fd) {
    for (;;) {
        std::erase_if(threads_, has_exited);
        if (watching_ && processes_.empty() && threads_.empty()) return Event::kAllExited;
        // All of them must exit, so it is enough to wait for one at a time.
        std::array<pollfd, 3> events{
            {{signals_.get(), POLLIN, 0},
             {processes_.empty() ? -1 : processes_.back().get(), POLLIN, 0},
             {fd, POLLIN, 0}}};
        const timespec timeout = time_until(
            threads_.empty() ? deadline_ns : std::min(deadline_ns, now_ns() + kThreadPoll));
        ppoll(events.data(), events.size(), &timeout, nullptr);
        signalfd_siginfo signal{};
        if (events[0].revents != 0 &&
            read(signals_.get(), &signal, sizeof(signal)) == sizeof(signal)) {
            signal_to_forward_ =
                signal.ssi_code == SI_KERNEL || static_cast<pid_t>(signal.ssi_pid) == own_group()
                    ? 0
                    : static_cast<int>(signal.ssi_signo);
            return Event::kSignal;
        }
        if (events[2].revents != 0) return Event::kReadable;
        if (events[1].revents != 0) {
            processes_.pop_back();
        } else if (now_ns() >= deadline_ns) {
            return Event::kDeadline;
        }
    }
}

void Watch::interrupt() {
    kill(own_group() > 0 ? 0 : getpid(), SIGINT);
}

void Watch::forward_signal(pid_t pid) const {
    if (signal_to_forward_ != 0) kill(pid, signal_to_forward_);
}

}  // namespace systoll
