// The program that gets traced: a long-lived process that times its own syscalls on command.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/clock.h"
#include "base/fd.h"

namespace systoll::bench {

enum class Call : std::uint8_t {
    kGetppid,
    kRead,   // one byte of /dev/zero
    kPread,  // 4 KiB from the page cache
    kStat,
    kRoundTrip,  // a byte through two pipes, and a thread on the same CPU
};

// Short, because a CPU's speed can change by 20% within tens of milliseconds.
constexpr std::uint64_t kBurst = 10 * kMillisecond;

struct Timing {
    std::uint64_t calls = 0;
    double mean_ns = 0;       // includes interrupts, as a tracer's sums do
    double typical_ns = 0;    // from the median batch, so it leaves them out
    double disturbed_ns = 0;  // in all: the extra time of batches far slower than the median
};

// The last `count` CPUs that this process may use. Throws if there are fewer.
std::vector<int> pick_cpus(std::size_t count);

// A seccomp filter that allows everything, slowly. It reads an argument, so the kernel cannot cache
// the verdict. It binds only the calling thread and the processes which that starts.
void install_filter(std::size_t steps);

// Commands travel by readv and write, so the calls under test are made nowhere else.
class Loop {
public:
    // One pinned thread for each CPU.
    explicit Loop(const std::vector<int>& cpus = pick_cpus(1));
    Loop(const Loop&) = delete;
    Loop& operator=(const Loop&) = delete;
    ~Loop();

    [[nodiscard]] pid_t pid() const { return pid_; }

    Timing run(Call call, std::size_t thread = 0);
    // Every thread at once.
    std::vector<Timing> run_together(Call call);

private:
    struct Channel {
        Pipe commands;
        Pipe replies;
    };

    [[noreturn]] void serve(const std::vector<int>& cpus, pid_t parent);
    void start(std::size_t thread, Call call, std::uint64_t start_ns);
    Timing finish(std::size_t thread);

    std::vector<Channel> channels_;
    pid_t pid_ = -1;
};

}  // namespace systoll::bench
