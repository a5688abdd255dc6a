#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"
#include "doctor/doctor.h"
#include "host/facts.h"
#include "host/requirements.h"
#include "trace/calibrator.h"
#include "trace/loaded_subjects.h"

namespace systoll {
namespace {

// Calibrating proves the whole path: it fails unless the probes see the calls that it makes.
void check_probes(std::vector<Check>& checks) {
    try {
        Probes probes(Targets{});
        const Calibration measured = Calibrator(probes).current();
        probes.find_targets();
        checks.push_back({"syscalls", true, true,
                          fmt::format("the probes load, see calls, and add {} to each",
                                      format_time(measured.probe_ns)),
                          ""});
        for (Check& check : LoadedSubjects(probes).checks()) checks.push_back(std::move(check));
        if (measured.other_tracer) {
            checks.push_back({"other tracers", false, false,
                              "another syscall tracer is attached, and its cost counts as crossing",
                              "stop it for true crossing figures"});
        } else {
            checks.push_back({"other tracers", false, true, "none attached", ""});
        }
    } catch (const Error& error) {
        checks.push_back({"syscalls", true, false, error.what(), error.remedy()});
    }
}

Check check_cgroups() {
    try {
        Targets root;
        root.cgroups = {"/"};
        settings_for(root);
        return {"cgroups", false, true, "cgroup v2 is mounted, so --cgroup works", ""};
    } catch (const Error&) {
        return {"cgroups", false, false, "cgroup v2 is not mounted under /sys/fs/cgroup",
                "mount it anywhere, and give --cgroup the full path"};
    }
}

Check check_clock(const Host& host) {
    const std::string source = host.clocksource.value_or("unknown");
    const double read_ns = Stopwatch().clock_ns();
    const std::string finding = fmt::format("{}, {} a read", source, format_time(read_ns));
    if (source != "hpet" && source != "acpi_pm" && source != "jiffies")
        return {"clocksource", false, true, finding, ""};
    return {"clocksource", false, false, finding + "; the probes read it twice a call",
            "use tsc if /sys/devices/system/clocksource offers it"};
}

Check check_seccomp(const Host& host) {
    if (!host.seccomp) return {"seccomp", false, true, "systoll runs under no filter", ""};
    return {"seccomp", false, false, "systoll runs under a filter, whose cost counts as crossing",
            "run it outside the sandbox if the targets are outside"};
}

}  // namespace

std::vector<Check> examine_host() {
    const Host host = describe_host();
    std::vector<Check> checks = check_requirements();
    if (std::ranges::all_of(checks, &Check::passed)) check_probes(checks);
    checks.push_back(check_cgroups());
    checks.push_back(check_clock(host));
    checks.push_back(check_seccomp(host));
    return checks;
}

}  // namespace systoll
