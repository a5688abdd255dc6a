#include "trace/room.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/fd.h"
#include "base/text.h"

namespace systoll {
namespace {

// The most that is set aside for threads that are only a guess.
constexpr std::uint32_t kMostGuessed = 32768;

// Those of a name or a cgroup are left out: they are known only once the probes are loaded.
std::uint64_t threads_now_in(const Targets& targets) {
    if (targets.everything) return threads_on_host();
    std::uint64_t threads = targets.tids.size();
    for (const pid_t pid : targets.pids) {
        const std::string status = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
        threads += to_number(field_of(status, "Threads").value_or("")).value_or(0);
    }
    return threads;
}

}  // namespace

std::uint32_t threads_on_host() {
    const std::vector<std::string> words = split(read_line("/proc/loadavg"), " /");
    return words.size() > 4 ? static_cast<std::uint32_t>(to_number(words[4]).value_or(0)) : 0;
}

std::uint32_t room_for_threads(const Targets& targets) {
    const auto cpus = static_cast<std::uint32_t>(sysconf(_SC_NPROCESSORS_ONLN));
    const std::uint32_t guess = std::clamp(std::max(2 * threads_on_host(), 128 * cpus),
                                           targets.everything ? 16384U : 4096U, kMostGuessed);
    return std::clamp<std::uint64_t>(threads_now_in(targets) * 5 / 4, guess, kMostThreads);
}

std::optional<std::uint32_t> room_after_growth(const Targets& targets, std::size_t room) {
    // Below the most, the guess left half of the room free.
    if (targets.max_threads || room >= kMostGuessed || threads_now_in(targets) <= room / 2)
        return std::nullopt;
    return std::max(kMostGuessed, room_for_threads(targets));
}

}  // namespace systoll
