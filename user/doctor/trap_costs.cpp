// The costs of the crossings that are not syscalls.
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <thread>

#include "base/fd.h"
#include "base/units.h"
#include "doctor/doctor.h"
#include "host/facts.h"
#include "trace/stopwatch.h"

namespace systoll {
namespace {

constexpr int kRounds = 21;

std::optional<double> time_minor_fault() {
    constexpr std::size_t kPages = 64;
    const std::size_t page = host_page_bytes();
    void* region =
        mmap(nullptr, kPages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED) return std::nullopt;
    madvise(region, kPages * page, MADV_NOHUGEPAGE);
    std::vector<double> timings(kRounds);
    for (double& ns : timings) {
        madvise(region, kPages * page, MADV_DONTNEED);
        const std::uint64_t start_ns = now_ns();
        for (std::size_t i = 0; i < kPages; i++) static_cast<volatile char*>(region)[i * page] = 1;
        ns = static_cast<double>(now_ns() - start_ns) / kPages;
    }
    munmap(region, kPages * page);
    return median(timings);
}

bool pass_byte(const Fd& to, const Fd& from) {
    char byte = 0;
    return write(to.get(), &byte, 1) == 1 && read(from.get(), &byte, 1) == 1;
}

// A round trip on one CPU is two switches, and twice a write and a read that can be timed alone.
std::optional<double> time_switch_here(const Stopwatch& stopwatch, Pipe& out, Pipe& back,
                                       const Pipe& alone) {
    cpu_set_t here{};
    CPU_SET(sched_getcpu(), &here);
    const pid_t partner = sched_setaffinity(0, sizeof(here), &here) == 0 ? fork() : -1;
    if (partner < 0) return std::nullopt;
    if (partner == 0) {
        out.writer.reset();
        char byte = 0;
        for (bool more = read(out.reader.get(), &byte, 1) == 1; more;)
            more = pass_byte(back.writer, out.reader);
        _exit(0);
    }
    back.writer.reset();
    std::vector<double> timings(kRounds);
    for (double& ns : timings) {
        ns = stopwatch.time([&] { pass_byte(out.writer, back.reader); }) / 2 -
             stopwatch.time([&] { pass_byte(alone.writer, alone.reader); });
    }
    out.writer.reset();
    waitpid(partner, nullptr, 0);
    return std::max(0.0, median(timings));
}

// On a thread of its own, so that only that thread is pinned.
std::optional<double> time_switch(const Stopwatch& stopwatch) {
    Pipe out;
    Pipe back;
    const Pipe alone;
    std::optional<double> ns;
    std::thread([&] { ns = time_switch_here(stopwatch, out, back, alone); }).join();
    return ns;
}

std::optional<double> time_vm_exit([[maybe_unused]] const Stopwatch& stopwatch) {
#ifdef __x86_64__
    // CPUID exits under every hardware-assisted hypervisor. The others never see it.
    if (!is_hardware_guest()) return std::nullopt;
    return stopwatch.time([] {
        unsigned leaf = 0, subleaf = 0;
        asm volatile("cpuid" : "+a"(leaf), "+c"(subleaf) : : "ebx", "edx");
    });
#else
    return std::nullopt;
#endif
}

}  // namespace

void measure_traps(HostCosts& costs) {
    const Stopwatch stopwatch;
    costs.minor_fault_ns = time_minor_fault();
    costs.switch_ns = time_switch(stopwatch);
    costs.vm_exit_ns = time_vm_exit(stopwatch);
}

}  // namespace systoll
