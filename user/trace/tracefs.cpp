#include "trace/tracefs.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"

namespace systoll {

Tracefs::Tracefs() {
    for (const std::string folder : {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"}) {
        if (access((folder + "/events").c_str(), X_OK) != 0) continue;
        root_ = Fd(open(folder.c_str(), O_PATH | O_CLOEXEC));
        return;
    }
    const Fd context(fsopen("tracefs", FSOPEN_CLOEXEC));
    if (context && fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) == 0)
        root_ = Fd(fsmount(context.get(), FSMOUNT_CLOEXEC, 0));
    if (!root_)
        throw Error("tracefs cannot be read",
                    "mount it on /sys/kernel/tracing, readable by systoll");
}

std::string Tracefs::read(const std::string& event, const char* file) const {
    return read_file(fmt::format("/proc/self/fd/{}/events/{}/{}", root_.get(), event, file))
        .value_or("");
}

bool Tracefs::has(const std::string& event) const {
    return !read(event, "id").empty();
}

// A line of the format is "field:unsigned int exit_reason; offset:8; size:4; signed:0;".
std::uint32_t Tracefs::offset_of(const std::string& event, const std::string& field) const {
    for (const std::string& line : split(read(event, "format"), "\n")) {
        const std::vector<std::string> parts = split(line, ";");
        if (parts.size() < 2 || !parts[0].ends_with(' ' + field)) continue;
        if (const auto offset = to_number(field_of(trim(parts[1]), "offset").value_or("")))
            return *offset;
    }
    throw Error(fmt::format("the tracepoint {} has no field {}", event, field));
}

// One event on one CPU is enough: the program then runs on all of them.
Link Tracefs::attach(const bpf_program* program, const std::string& event) const {
    perf_event_attr attributes{};
    attributes.size = sizeof(attributes);
    attributes.type = PERF_TYPE_TRACEPOINT;
    attributes.config = to_number(trim(read(event, "id"))).value_or(0);
    const auto fd = static_cast<int>(
        syscall(SYS_perf_event_open, &attributes, -1, sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC));
    Link link(fd < 0 ? nullptr
                     : bpf_program__attach_perf_event(program, fd));  // which then owns fd
    if (link) return link;
    const int code = errno;
    if (fd >= 0) close(fd);
    throw Error::system("cannot attach to " + event, code);
}

}  // namespace systoll
