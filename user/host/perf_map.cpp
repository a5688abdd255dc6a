#include "host/perf_map.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/caller.h"
#include "base/error.h"
#include "base/text.h"
#include "host/untrusted_file.h"

namespace systoll {
namespace {

constexpr std::uint64_t kLargestPerfMap = 256 << 20;

// A container's /tmp may be a link, which must not lead out of it.
Fd open_tmp_in(const Fd& root) {
    const open_how how{O_PATH | O_DIRECTORY | O_CLOEXEC, 0, RESOLVE_IN_ROOT};
    return Fd(static_cast<int>(syscall(SYS_openat2, root.get(), "tmp", &how, sizeof(how))));
}

}  // namespace

PerfMapFile::PerfMapFile(std::uint32_t pid) : pid_(pid) {
    note_owners();
    if (!inner_pid_.empty()) return;
    // It has gone already. If systoll started it, this is who it was.
    const std::optional<Caller> caller = sudo_caller();
    owners_.insert(caller ? caller->uid : geteuid());
}

// /proc gives ids as systoll's own user namespace has them, as stat does.
void PerfMapFile::note_owners() {
    const std::string status = read_file(fmt::format("/proc/{}/status", pid_)).value_or("");
    const auto numbers = [&](const char* key) {
        return split(field_of(status, key).value_or(""), " \t");
    };
    for (const std::string& uid : numbers("Uid")) owners_.insert(to_number(uid).value_or(0));
    if (const auto pids = numbers("NSpid"); !pids.empty()) inner_pid_ = pids.back();
    // The root of its own user namespace.
    for (const std::string& line :
         split(read_file(fmt::format("/proc/{}/uid_map", pid_)).value_or(""), "\n")) {
        const std::vector<std::string> range = split(line, " ");
        if (range.size() == 3 && range[0] == "0") owners_.insert(to_number(range[1]).value_or(0));
    }
}

void PerfMapFile::find() {
    note_owners();  // a server drops its privileges after it has started
    const Fd root(open(fmt::format("/proc/{}/root", pid_).c_str(), O_PATH | O_CLOEXEC));
    const Fd folder = open_tmp_in(root);
    Fd file =
        open_regular(root ? fmt::format("/proc/self/fd/{}/perf-{}.map", folder.get(), inner_pid_)
                          : fmt::format("/tmp/perf-{}.map", pid_));
    struct stat about{};
    if (!file || fstat(file.get(), &about) != 0) return;
    // Anyone may have made a second name for a file of root's.
    const bool is_linked = about.st_nlink > 1;
    if (owners_.contains(about.st_uid) && !is_linked) {
        file_ = std::move(file);
    } else if (!std::exchange(has_warned_, true)) {
        notify(fmt::format("warning: the perf map of process {} is ignored, since {}", pid_,
                           is_linked ? "it is a hard link"
                                     : fmt::format("its owner (uid {}) is not known to be the "
                                                   "process's user or root",
                                                   about.st_uid)));
    }
}

std::string PerfMapFile::read() {
    if (!file_) find();
    return read_regular(file_, kLargestPerfMap).value_or("");
}

}  // namespace systoll
