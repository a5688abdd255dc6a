// A command that systoll runs in order to trace it.
#pragma once

#include <sys/types.h>

#include "base/caller.h"
#include "base/fd.h"
#include "run/argv.h"

namespace systoll {

// As in the shell, a command that signal N kills has this status plus N.
constexpr int kExitSignalled = 128;

class Launch {
public:
    // Forks, and holds the child back. Do this before changing any signal setting, so that the
    // command inherits what systoll was given. If it is never released, it never runs.
    // Under sudo it runs as the caller, unless `as_root`.
    // With `off_terminal`, what it writes to the terminal is kept, and printed when it has ended.
    Launch(const Argv& argv, bool as_root, bool off_terminal);
    Launch(const Launch&) = delete;
    Launch& operator=(const Launch&) = delete;
    ~Launch();

    [[nodiscard]] pid_t pid() const { return pid_; }
    // Returns once the command runs.
    void release();
    [[nodiscard]] bool is_running() const { return released_; }
    // Called now and then, it bounds what is kept.
    void trim_output() const;
    // As a shell would report it.
    int wait_for_status();

private:
    [[noreturn]] void run_child(const std::string& path, const Argv& argv);

    std::string name_;
    std::optional<Caller> caller_;
    Pipe go_;
    Pipe failure_;
    Fd kept_output_;
    pid_t pid_ = -1;
    bool released_ = false;
};

}  // namespace systoll
