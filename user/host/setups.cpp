#include "host/setups.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"

namespace systoll {
namespace {

constexpr std::uint64_t kReadSetupsEveryNs = kMinute;

// Its own, and then those of its ancestors.
std::string limits_of(std::string cgroup) {
    std::vector<std::string> limits;
    for (; cgroup.starts_with('/'); cgroup.resize(cgroup.rfind('/'))) {
        for (const char* file : {"cpu.max", "memory.max", "memory.high", "io.max"}) {
            const std::string text =
                read_file(fmt::format("/sys/fs/cgroup{}/{}", cgroup, file)).value_or("");
            if (!text.empty() && !text.starts_with("max"))
                limits.push_back(fmt::format("{} {}", file, join(split(text, "\n"), " ")));
        }
    }
    return join(limits, ", ");
}

Setup read_setup(std::uint32_t pid, const std::string& cgroup) {
    struct statx about{};
    // A remote filesystem that hangs must not hold up the trace.
    if (statx(AT_FDCWD, fmt::format("/proc/{}/exe", pid).c_str(), AT_STATX_DONT_SYNC,
              STATX_SIZE | STATX_MTIME, &about) != 0)
        about = {};
    return {true, about.stx_size, static_cast<std::uint64_t>(about.stx_mtime.tv_sec),
            limits_of(cgroup)};
}

}  // namespace

void SetupReader::add_to(Sample& sample) {
    const std::uint64_t start_ns = now_ns();
    if (start_ns >= due_ns_) {
        by_program_.clear();
        due_ns_ = start_ns + kReadSetupsEveryNs;
    }
    for (auto& [id, process] : sample.processes) {
        if (id.id == 0 || process.exited || process.usage[USAGE_CPU_NS] == 0) continue;
        Known& known = by_program_[process.exited_id()];
        if (known.read_ns <= id.start_ns && known.read_ns < start_ns)
            known = {now_ns(), read_setup(id.id, process.cgroup)};
        process.setup = known.setup;
    }
}

}  // namespace systoll
