#include "subjects/profile/goroutine_reader.h"

#include "symbols/go/goroutines.h"

namespace systoll {
namespace {

constexpr std::uint64_t kLookEveryNs = 5 * kSecond;
constexpr std::uint64_t kOldestLookNs = 30 * kSecond;
// At the end of a trace, when no budget holds.
constexpr std::uint64_t kLastLooksNs = 200 * kMillisecond;
// A Sample keeps this many processes' goroutines.
constexpr std::size_t kMostGoProcesses = 32;

}  // namespace

GoroutineReader::GoroutineReader(const ProfileSkeleton& programs, CodeFiles& files, double share)
    : programs_(programs), files_(files), allowance_(share, kMinute) {}

void GoroutineReader::note(TaskId id, const stack_event& event) {
    if (event.depth == 0 || event.frames[0].kind != FRAME_IN_FILE) return;
    CodeFile* file = files_.find(event.frames[0], event.pid, event.image);
    if (file == nullptr || !file->is_go()) return;
    Process& process = processes_[id];
    process.image = event.image;
    process.frame = event.frames[0];
}

void GoroutineReader::read(TaskId id, Process& process) {
    const stack_frame& known = process.frame;
    CodeFile* file = files_.find(known, id.id, process.image);
    const Exports exports = file != nullptr ? file->exports(known.mark, known.address) : Exports();
    const auto list = exports.find(kGoroutineList);
    process.read_ns = now_ns();
    if (list == exports.end()) return;
    process.parked = find_parked_goroutines(
        ImageMemory(programs_, id.id, process.image), list->second.start,
        [&](std::uint64_t address, Runtime::Frames& frames) {
            file->add_frames(address - known.address + known.mark, CALL_NONE, false, frames);
        });
}

GoroutinesByProcess GoroutineReader::read(std::span<const TaskId> suspects, bool is_last) {
    std::erase_if(processes_, [](const auto& entry) { return has_gone(entry.first.id); });
    std::multimap<std::uint64_t, TaskId> by_last_look;
    for (auto& [id, process] : processes_) {
        if (std::ranges::binary_search(suspects, id)) {
            by_last_look.emplace(process.read_ns, id);
        } else {
            process = {process.image, process.frame};
        }
    }
    GoroutinesByProcess found;
    allowance_.spend(0);
    const std::uint64_t last_looks_end_ns = is_last ? now_ns() + kLastLooksNs : 0;
    for (const auto& [read_ns, id] : by_last_look) {
        Process& process = processes_[id];
        if (now_ns() < last_looks_end_ns ||
            (now_ns() >= read_ns + kLookEveryNs && !allowance_.is_overdrawn())) {
            const std::uint64_t start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
            read(id, process);
            allowance_.spend(now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
        }
        if (!process.parked.empty() && now_ns() < process.read_ns + kOldestLookNs &&
            found.size() < kMostGoProcesses)
            found[id] = process.parked;
    }
    return found;
}

}  // namespace systoll
