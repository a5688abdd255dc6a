#include "loop.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/error.h"
#include "base/quantile.h"
#include "support/cpus.h"

namespace systoll::bench {
namespace {

constexpr int kBatch = 100;

struct Command {
    Call call;
    std::uint64_t start_ns;
};

template <typename T>
void send(const Pipe& pipe, const T& message) {
    write_all(pipe.writer.get(), {reinterpret_cast<const char*>(&message), sizeof message},
              "the loop's pipe");
}

template <typename T>
bool receive(const Pipe& pipe, T& message) {
    const iovec part{&message, sizeof message};
    return readv(pipe.reader.get(), &part, 1) == sizeof message;
}

class Caller {
public:
    Caller() { batch_ns_.reserve(4096); }

    Timing time(Call call) {
        switch (call) {
            case Call::kGetppid:
                return time([] { return syscall(SYS_getppid) >= 0; });
            case Call::kRead:
                return time([&] { return read(zero_.get(), page_.data(), 1) == 1; });
            case Call::kPread:
                return time([&] { return pread(file_.get(), page_.data(), page_.size(), 0) > 0; });
            case Call::kStat:
                return time([&] { return stat("/etc/passwd", &status_) == 0; });
            case Call::kRoundTrip:
                if (!std::exchange(has_echo_, true))
                    std::thread([this] {
                        while (read_byte(there_) && write_byte(back_)) continue;
                    }).detach();
                return time([&] { return write_byte(there_) && read_byte(back_); });
        }
        throw Error("unknown call");
    }

private:
    static bool write_byte(const Pipe& pipe) { return write(pipe.writer.get(), "x", 1) == 1; }
    static bool read_byte(const Pipe& pipe) {
        char byte = 0;
        return read(pipe.reader.get(), &byte, 1) == 1;
    }

    template <typename Body>
    Timing time(const Body& call) {
        batch_ns_.clear();
        const std::uint64_t start = now_ns();
        std::uint64_t now = start;
        while (now - start < kBurst) {
            for (int i = 0; i < kBatch; ++i)
                if (!call()) throw Error::system("a timed call failed");
            const std::uint64_t before = std::exchange(now, now_ns());
            batch_ns_.push_back(static_cast<double>(now - before));
        }
        const std::uint64_t calls = batch_ns_.size() * kBatch;
        const double typical_ns = median(batch_ns_);
        double disturbed_ns = 0;
        // The CPU's own changes of speed stay below this, and any attached probe exceeds it.
        for (const double ns : batch_ns_)
            disturbed_ns += ns > 1.35 * typical_ns ? ns - typical_ns : 0;
        return {calls, static_cast<double>(now - start) / static_cast<double>(calls),
                typical_ns / kBatch, disturbed_ns};
    }

    Fd zero_{open("/dev/zero", O_RDONLY)};
    Fd file_{open("/proc/self/exe", O_RDONLY)};
    std::array<char, 4096> page_{};
    struct stat status_{};
    Pipe there_;
    Pipe back_;
    bool has_echo_ = false;
    std::vector<double> batch_ns_;
};

[[noreturn]] void obey(int cpu, const Pipe& commands, const Pipe& replies) {
    try {
        test::pin_to(cpu);
        Caller caller;
        for (Command command{}; receive(commands, command);) {
            if (command.start_ns != 0) sleep_until(command.start_ns);
            send(replies, caller.time(command.call));
        }
    } catch (const std::exception& error) {
        notify(error.what());
    }
    _exit(kExitFailure);
}

}  // namespace

std::vector<int> pick_cpus(std::size_t count) {
    cpu_set_t allowed{};
    sched_getaffinity(0, sizeof allowed, &allowed);
    std::vector<int> cpus;
    for (int cpu = CPU_SETSIZE - 1; cpu >= 0 && cpus.size() < count; --cpu)
        if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
    if (cpus.size() < count) throw Error(fmt::format("this needs {} CPUs", count));
    return cpus;
}

void install_filter(std::size_t steps) {
    std::vector<sock_filter> code{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args))};
    code.insert(code.end(), steps, BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 12345));
    code.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    const sock_fprog program{static_cast<unsigned short>(code.size()), code.data()};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        throw Error::system("cannot install a seccomp filter");
}

Loop::Loop(const std::vector<int>& cpus) : channels_(cpus.size()) {
    const pid_t parent = getpid();
    pid_ = fork();
    if (pid_ < 0) throw Error::system("cannot fork");
    if (pid_ == 0) serve(cpus, parent);
    for (Channel& channel : channels_) channel.replies.writer.reset();
    // Every thread exists and is warm before anything is measured.
    run_together(Call::kGetppid);
}

Loop::~Loop() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
}

void Loop::serve(const std::vector<int>& cpus, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(kExitFailure);
    const auto work = [&](std::size_t i) {
        obey(cpus[i], channels_[i].commands, channels_[i].replies);
    };
    for (std::size_t i = 1; i < cpus.size(); ++i) std::thread(work, i).detach();
    obey(cpus[0], channels_[0].commands, channels_[0].replies);
}

void Loop::start(std::size_t thread, Call call, std::uint64_t start_ns) {
    send(channels_.at(thread).commands, Command{call, start_ns});
}

Timing Loop::finish(std::size_t thread) {
    Timing timing;
    if (!receive(channels_.at(thread).replies, timing)) throw Error("the loop process died");
    return timing;
}

Timing Loop::run(Call call, std::size_t thread) {
    start(thread, call, 0);
    return finish(thread);
}

std::vector<Timing> Loop::run_together(Call call) {
    // A thread that began at once could take our CPU before the others had been told.
    const std::uint64_t start_ns = now_ns() + kMillisecond;
    for (std::size_t i = 0; i < channels_.size(); ++i) start(i, call, start_ns);
    std::vector<Timing> timings(channels_.size());
    for (std::size_t i = 0; i < channels_.size(); ++i) timings[i] = finish(i);
    return timings;
}

}  // namespace systoll::bench
