#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <array>
#include <cstddef>
#include <span>
#include <thread>

#include "base/error.h"
#include "doctor/doctor.h"
#include "host/facts.h"
#include "trace/calibrator.h"
#include "trace/stopwatch.h"

namespace systoll {
namespace {

// A filter binds only the thread that installs it, for that thread's life.
bool filter_this_thread(std::span<sock_filter> filter) {
    const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

// Spread over time, so that the spread shows how much the machine wanders.
Spread time_crossing(const Stopwatch& stopwatch) {
    std::vector<double> timings;
    for (const std::uint64_t end = now_ns() + 500 * kMillisecond; now_ns() < end;) {
        timings.push_back(stopwatch.time(null_call));
    }
    return spread_of(timings);
}

std::optional<double> time_seccomp(const Stopwatch& stopwatch) {
    // It looks at an argument; the kernel would skip a filter whose verdict the number decides.
    std::array<sock_filter, 2> filter{{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    }};
    std::vector<double> extras;
    for (int round = 0; round < 21; round++) {
        std::thread([&] {
            const double plain_ns = stopwatch.time(null_call);
            if (filter_this_thread(filter)) extras.push_back(stopwatch.time(null_call) - plain_ns);
        }).join();
    }
    if (extras.empty()) return std::nullopt;
    return std::max(0.0, median(extras));
}

// The clocksource's name proves nothing. With the syscall refused, only the vDSO can answer.
std::optional<bool> vdso_serves_clock() {
    std::array<sock_filter, 4> filter{{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    }};
    std::optional<bool> serves;
    std::thread([&] {
        timespec now{};
        if (filter_this_thread(filter)) serves = clock_gettime(CLOCK_MONOTONIC, &now) == 0;
    }).join();
    return serves;
}

void time_clocks(const Stopwatch& stopwatch, HostCosts& costs) {
    std::vector<double> library;
    std::vector<double> direct;
    timespec now{};
    for (int round = 0; round < 51; round++) {
        library.push_back(stopwatch.time([&] { clock_gettime(CLOCK_MONOTONIC, &now); }));
        direct.push_back(
            stopwatch.time([&] { syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now); }));
    }
    costs.clock_vdso_ns = median(library);
    costs.clock_syscall_ns = median(direct);
    costs.vdso_serves_clock = vdso_serves_clock();
}

void time_probes(HostCosts& costs) {
    try {
        Probes probes(Targets{});
        const Calibrator calibrator(probes);
        costs.probes = calibrator.current();
        costs.split = calibrator.split();
    } catch (const Error& error) {
        costs.why_no_probes = error.with_remedy();
    }
}

}  // namespace

HostCosts measure_host() {
    const Stopwatch stopwatch;
    HostCosts costs;
    costs.crossing_ns = time_crossing(stopwatch);
    costs.seccomp_ns = time_seccomp(stopwatch);
    time_clocks(stopwatch, costs);
    measure_traps(costs);
    time_probes(costs);
    return costs;
}

}  // namespace systoll
