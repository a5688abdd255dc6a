#include "host/requirements.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"

namespace systoll {
namespace {

bool has_capability(unsigned capability) {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
    return syscall(SYS_capget, &header, sets.data()) == 0 &&
           (sets.at(capability / 32).effective >> capability % 32 & 1) != 0;
}

Check passed(const char* name, const std::string& finding) {
    return {name, true, true, finding, ""};
}

Check failed(const char* name, const std::string& finding, const std::string& remedy) {
    return {name, true, false, finding, remedy};
}

Check check_privilege() {
    const std::vector<std::string> ids = split(read_line("/proc/self/uid_map"), " ");
    if (ids.size() == 3 && ids[2] != "4294967295") {
        return failed(
            "privilege",
            "no privilege to trace: CAP_BPF and CAP_PERFMON do not count inside a user namespace",
            "run systoll as root on the host, or in a container that is not rootless");
    }
    std::vector<std::string> missing;
    if (!has_capability(CAP_BPF)) missing.emplace_back("CAP_BPF");
    if (!has_capability(CAP_PERFMON)) missing.emplace_back("CAP_PERFMON");
    if (missing.empty() || has_capability(CAP_SYS_ADMIN))
        return passed("privilege", "may load tracing programs");
    return failed("privilege", "no privilege to trace: missing " + join(missing, " and "),
                  "run it with sudo, or grant CAP_BPF and CAP_PERFMON");
}

Check check_btf() {
    if (access("/sys/kernel/btf/vmlinux", R_OK) == 0)
        return passed("BTF", "the kernel describes its types");
    return failed(
        "BTF", "the kernel offers no BTF: cannot read /sys/kernel/btf/vmlinux",
        "boot a kernel built with CONFIG_DEBUG_INFO_BTF=y; in a container, make /sys visible");
}

Check check_lockdown() {
    const std::string modes = read_line("/sys/kernel/security/lockdown");
    if (modes.find("[confidentiality]") != std::string::npos) {
        return failed(
            "lockdown",
            "kernel lockdown is in confidentiality mode, which forbids reading kernel memory",
            "boot with lockdown=integrity, which allows tracing");
    }
    if (modes.empty()) return passed("lockdown", "not reported by this kernel");
    return passed("lockdown", modes.find("[none]") != std::string::npos
                                  ? "off"
                                  : "integrity mode, which allows tracing");
}

}  // namespace

std::vector<Check> check_requirements() {
    return {check_privilege(), check_btf(), check_lockdown()};
}

bool may_open_others_files() {
    return has_capability(CAP_SYS_PTRACE) &&
           (has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE)) &&
           (has_capability(CAP_CHECKPOINT_RESTORE) || has_capability(CAP_SYS_ADMIN));
}

void require_tracing() {
    for (const Check& check : check_requirements()) {
        if (!check.passed) throw Error(check.finding, check.remedy);
    }
}

void require_tracing(const std::string& alternative) {
    try {
        require_tracing();
    } catch (const Error& error) {
        throw Error(error.what(), error.remedy() + "; " + alternative);
    }
}

}  // namespace systoll
