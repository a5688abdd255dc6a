// What to do about too many calls of one kind.
#include "diagnose/rules.h"

namespace systoll {

std::string remedy_for(Call call) {
    constexpr auto kRemedies = std::to_array<std::pair<const char*, const char*>>({
        {"getpid getppid gettid getuid geteuid getgid getegid uname getcwd getrlimit prlimit64 "
         "sched_getaffinity sysinfo",
         "Its answer seldom changes, so ask once and keep it"},
        {"rt_sigprocmask sigprocmask",
         "swapcontext, sigsetjmp and some lock wrappers set the signal mask each time; use a form "
         "that leaves it alone, such as _setjmp"},
        {"rt_sigaction", "Install the handler once"},
        {"lseek _llseek", "Keep the offset in the program, and use pread and pwrite"},
        {"futex", "Threads hand each other very small jobs, so pass more at a time"},
        {"getrandom", "Ask for a few kilobytes at a time, or seed a generator in the program"},
        {"getrusage times clock_gettime",
         "Read the clock less often, or use one that needs no syscall"},
        {"epoll_ctl", "Register each descriptor once, and leave it there"},
        {"poll ppoll select pselect6",
         "The kernel goes through the whole list each time, so use epoll"},
        {"getdents64 getdents", "List the folder less often, or keep fewer files in it"},
        {"fcntl ioctl setsockopt", "Set the descriptor up once"},
        {"read write pread64 pwrite64 readv writev", "Move more with each call"},
    });
    for (const auto& [names, remedy] : kRemedies) {
        if (is_named(call, names)) return remedy;
    }
    return "";
}

}  // namespace systoll
