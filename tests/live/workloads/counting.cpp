// Jobs of one thread with known counts, errors and bytes.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>

#include "base/clock.h"
#include "workload.h"

namespace systoll::workload {
namespace {

// calls COUNT [NAME]
void calls(const Arguments& arguments) {
    if (arguments.size() > 1) prctl(PR_SET_NAME, arguments[1].c_str());
    ready();
    const std::uint64_t start_ns = now_ns();
    null_calls(number(arguments, 0));
    report("elapsed_ns", now_ns() - start_ns);
}

// rounds COUNT: that many calls each time the gate opens.
void rounds(const Arguments& arguments) {
    report("pid", getpid());
    for (int round = 1; gate(); round++) {
        null_calls(number(arguments, 0));
        report("round", round);
    }
}

// numbers COUNT NUMBER...
void numbers(const Arguments& arguments) {
    ready();
    for (std::size_t which = 1; which < arguments.size(); which++) {
        for (int i = 0; i < number(arguments, 0); i++) {
            require(syscall(number(arguments, which)) == -1 && errno == ENOSYS, "not ENOSYS");
        }
    }
}

#ifdef __x86_64__
// int80 COUNT: i386's getpid, whose number is x86-64's writev.
void int80(const Arguments& arguments) {
    const long pid = getpid();
    ready();
    for (int i = 0; i < number(arguments, 0); i++) {
        long result = 20;
        asm volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
        require(result == pid, "int $0x80");
    }
}
#endif

// refused COUNT: a long call, then getppid calls that seccomp refuses with EPERM.
void refused(const Arguments& arguments) {
    std::array<sock_filter, 4> filter{{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    }};
    const sock_fprog program{filter.size(), filter.data()};
    ready();
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "no_new_privs");
    require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0, "seccomp");
    sleep_for(300 * kMillisecond);
    null_calls(number(arguments, 0));
}

// files: openat fails 30 times with ENOENT and 20 with ENOTDIR, and succeeds 10 times. 100 pwrite64
// write 100,000 bytes. 40 pread64 ask for 4,096 bytes and get 500; 5 more fail.
void files(const Arguments& /*arguments*/) {
    const int fd = memfd_create("data", 0);
    std::array<char, 4096> buffer{};
    ready();
    for (int i = 0; i < 30; i++) require(open("/dev/absent", O_RDONLY) < 0, "open");
    for (int i = 0; i < 20; i++) require(open("/dev/null/below", O_RDONLY) < 0, "open");
    for (int i = 0; i < 10; i++) require(close(open("/dev/null", O_RDONLY)) == 0, "open");
    for (int i = 0; i < 100; i++) require(pwrite(fd, buffer.data(), 1000, 0) == 1000, "pwrite");
    for (int i = 0; i < 40; i++) require(pread(fd, buffer.data(), 4096, 500) == 500, "pread");
    for (int i = 0; i < 5; i++) require(pread(-1, buffer.data(), 4096, 0) < 0, "pread");
}

}  // namespace

Jobs counting_jobs() {
    return {
        {"calls", calls},     {"rounds", rounds}, {"numbers", numbers},
        {"refused", refused}, {"files", files},
#ifdef __x86_64__
        {"int80", int80},
#endif
    };
}

}  // namespace systoll::workload
