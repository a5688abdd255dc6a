#include "trace/targets.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "core/script.h"
#include "core/syscall_table.h"
#include "host/cgroups.h"
#include "trace/room.h"

namespace systoll {
namespace {

// The kernel keeps the first 15 bytes of a name.
comm_match match_for(const std::string& name) {
    if (name.empty()) throw Error::usage("--comm needs a name");
    const std::size_t length = std::min<std::size_t>(name.size(), COMM_SIZE - 1);
    comm_match match{};
    std::memcpy(static_cast<void*>(match.words), name.data(), length);
    std::memset(static_cast<void*>(match.masks), 0xff, length + 1);
    return match;
}

bool memory_is_in_cgroup_v1() {
    return std::ranges::any_of(split(read_file("/proc/self/cgroup").value_or(""), "\n"),
                               [](const std::string& line) {
                                   const std::string controllers = line.substr(0, line.find(":/"));
                                   return controllers.find("memory") != std::string::npos;
                               });
}

}  // namespace

settings settings_for(const Targets& targets) {
    if (targets.comms.size() > MAX_MATCHES || targets.cgroups.size() > MAX_MATCHES) {
        throw Error::usage(
            fmt::format("at most {0} names and {0} cgroups can be targets", +MAX_MATCHES),
            "name a parent cgroup, or trace everything with -a");
    }
    if (targets.stacks == STACKS_BY_HELD && !targets.waits)
        throw Error::usage("--stacks-by held needs the waits", "leave out --no-waits");
    if (targets.stacks != NO_STACKS && !targets.profile)
        throw Error::usage("--stacks and --stacks-by need the profile", "leave out --no-profile");
    settings result{};
    result.everything = targets.everything ? 1 : 0;
    result.page_cache = targets.page_cache ? 1 : 0;
    result.unified_memory = memory_is_in_cgroup_v1() ? 0 : 1;
    for (Call call = 0; call < CALL_COUNT; call++)
        result.call_traits[call] =
            call_traits(call) | (targets.inspected.picks(call) ? TRAIT_PICKED : 0);
    result.stacks = targets.stacks;
    result.slow_ns = targets.slow_ns;
    result.profile = targets.profile ? 1 : 0;
    result.traps = targets.traps ? 1 : 0;
    result.objects = targets.objects ? 1 : 0;
    for (Call call = 0; call < CALL_COUNT && targets.objects; call++)
        result.call_roles[call] = call_roles(call);
    result.io = targets.io ? 1 : 0;
    result.submits_aio = own_call(SYS_io_submit);
    result.restarts = own_call(SYS_restart_syscall);
#ifdef SYS_poll
    result.resumed_poll = own_call(SYS_poll);
#endif
    result.resumed_futex = own_call(SYS_futex);
    result.resumed_sleep = own_call(SYS_clock_nanosleep);
    result.accepts = own_call(SYS_accept4);
    result.waits = targets.waits ? 1 : 0;
    for (Call call = 0; call < CALL_COUNT && (targets.waits || targets.budget_pct > 0); call++)
        result.call_classes[call] = call_class(call);
    result.budgeted = targets.budget_pct > 0 ? 1 : 0;
    result.children = targets.children ? 1 : 0;
    for (std::size_t i = 0; const std::string_view prefix : interpreter_prefixes()) {
        const std::size_t size = std::min(prefix.size(), sizeof(__u32));
        std::memcpy(&result.interpreter_words[i], prefix.data(), size);
        std::memset(&result.interpreter_masks[i++], 0xff, size);
    }
    for (const std::string& name : targets.comms)
        result.comms[result.comm_count++] = match_for(name);
    for (const std::string& path : targets.cgroups) cgroup_id(path);  // before anything is loaded
    result.by_cgroup = targets.by_cgroup() ? 1 : 0;
    return result;
}

std::map<std::uint32_t, std::uint32_t> roots_for(const Targets& targets) {
    std::map<std::uint32_t, std::uint32_t> roots;
    for (const pid_t pid : targets.pids) roots[pid] |= ROOT_PROCESS;
    for (const pid_t tid : targets.tids) roots[tid] |= ROOT_THREAD;
    if (targets.launched) roots[*targets.launched] |= ROOT_PROCESS | ROOT_AWAITS_EXEC;
    return roots;
}

Capacity capacity_for(const Targets& targets) {
    const std::uint32_t threads = targets.max_threads.value_or(room_for_threads(targets));
    const std::uint32_t rows = std::max(3 * threads, 2048U);
    return {.threads = threads,
            .processes = threads,
            .rows = rows,
            .chunks = rows / 3 * 5,
            .files = targets.everything ? 8192U : 2048U};
}

}  // namespace systoll
