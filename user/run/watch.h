// Waits for whatever ends a trace: a signal, a deadline, or the exit of the watched tasks.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "base/fd.h"

namespace systoll {

class Watch {
public:
    enum class Event : std::uint8_t { kDeadline, kSignal, kAllExited, kReadable };

    // Blocks SIGINT, SIGTERM, SIGHUP and SIGPIPE for good. Make it before any thread.
    Watch();

    // These throw if there is no such task.
    void add_process(pid_t pid);
    void add_thread(pid_t tid);
    // From now on, exits end nothing.
    void forget_tasks();

    // With a descriptor, it also returns when that is readable.
    Event wait_until(std::uint64_t deadline_ns, int fd = -1);
    // Passes the last signal on, unless the terminal sent it and the process has it already.
    void forward_signal(pid_t pid) const;
    // As Ctrl-C would, from any thread. A process group that is not systoll's own is left alone.
    static void interrupt();

private:
    Fd signals_;
    std::vector<Fd> processes_;
    std::vector<pid_t> threads_;
    bool watching_ = false;
    int signal_to_forward_ = 0;
};

}  // namespace systoll
