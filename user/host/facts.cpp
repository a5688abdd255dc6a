#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "host/facts.h"

namespace systoll {
namespace {

constexpr std::string_view kVulnerabilities = "/sys/devices/system/cpu/vulnerabilities";

std::optional<std::string> if_any(std::string text) {
    return text.empty() ? std::nullopt : std::optional(std::move(text));
}

#ifdef __x86_64__

// When isolation is forced on, sysfs may still say "Not affected". The CPU flag is the truth.
std::optional<bool> uses_pti(const std::string& cpuinfo) {
    const auto flags = field_of(cpuinfo, "flags");
    if (!flags) return std::nullopt;
    return (' ' + *flags + ' ').find(" pti ") != std::string::npos;
}

std::optional<std::string> hypervisor_of_cpu() {
    std::array<unsigned, 4> regs{};
    __cpuid(1, regs[0], regs[1], regs[2], regs[3]);
    if (regs[2] >> 31 == 0) return "none";
    __cpuid(0x40000000, regs[0], regs[1], regs[2], regs[3]);
    std::string signature(12, '\0');
    std::memcpy(signature.data(), &regs[1], signature.size());
    constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kKnown{{
        {"KVMKVMKVM", "kvm"},
        {"TCGTCGTCG", "qemu-tcg"},
        {"Microsoft Hv", "hyper-v"},
        {"VMwareVMware", "vmware"},
        {"XenVMM", "xen-hvm"},
        {"VBoxVBox", "virtualbox"},
    }};
    for (const auto& [prefix, name] : kKnown) {
        if (signature.starts_with(prefix)) return std::string(name);
    }
    return if_any(signature.substr(0, signature.find('\0')));
}

#else

// "Not affected" does not rule isolation out: arm64 also turns it on for KASLR.
std::optional<bool> uses_pti(const std::string& /*cpuinfo*/) {
    const std::string state = read_line(std::string(kVulnerabilities) + "/meltdown");
    if (state.find("PTI") != std::string::npos) return true;
    return state == "Vulnerable" ? std::optional(false) : std::nullopt;
}

std::optional<std::string> hypervisor_of_cpu() {
    return std::nullopt;
}

#endif

}  // namespace

std::optional<std::string> hypervisor() {
    if (read_line("/sys/hypervisor/type") != "xen") return hypervisor_of_cpu();
    const std::string kind = lowercase(read_line("/sys/hypervisor/guest_type"));
    return kind.empty() ? "xen" : "xen-" + kind;
}

bool is_hardware_guest() {
    const std::string platform = hypervisor().value_or("none");
    return platform != "none" && platform != "xen-pv" && platform != "qemu-tcg";
}

std::string clocksource() {
    return read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource");
}

Host describe_host() {
    utsname names{};
    uname(&names);
    const std::string cpuinfo = read_file("/proc/cpuinfo").value_or("");
    Host host{
        .kernel = names.release,
        .cpu = field_of(cpuinfo, "model name"),
        .pti = uses_pti(cpuinfo),
        .clocksource = if_any(clocksource()),
        .hypervisor = hypervisor(),
        .seccomp = prctl(PR_GET_SECCOMP) > 0,
        .mitigations = {},
        .boot_id = read_line("/proc/sys/kernel/random/boot_id"),
        .cpus = static_cast<std::uint64_t>(sysconf(_SC_NPROCESSORS_ONLN)),
        .page_bytes = host_page_bytes(),
    };
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(kVulnerabilities, absent)) {
        host.mitigations.emplace_back(entry.path().filename(), read_line(entry.path()));
    }
    std::ranges::sort(host.mitigations);
    return host;
}

std::optional<std::uint64_t> read_steal_ns() {
    constexpr std::size_t kStealColumn = 8;
    const std::vector<std::string> words = split(read_line("/proc/stat"), " ");
    const auto ticks = words.size() > kStealColumn ? to_number(words[kStealColumn]) : std::nullopt;
    if (!ticks) return std::nullopt;
    return *ticks * (kSecond / static_cast<std::uint64_t>(sysconf(_SC_CLK_TCK)));
}

}  // namespace systoll
