#include "subjects/profile/programs.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "base/clock.h"

namespace systoll {
namespace {

// For a process that is changing its mappings.
constexpr std::uint64_t kLockWaitNs = 200 * kMicrosecond;
constexpr int kMostLockWaits = 50;

}  // namespace

Link iterate_over(const bpf_program* iterator, std::uint32_t pid) {
    bpf_iter_link_info process{};
    process.task.pid = pid;
    bpf_iter_attach_opts options{};
    options.sz = sizeof(options);
    options.link_info = &process;
    options.link_info_len = sizeof(process);
    return Link(pid != 0 ? bpf_program__attach_iter(iterator, &options) : nullptr);
}

std::string ImageMemory::read(std::uint64_t address, std::size_t size) const {
    if (!iterator_) iterator_ = iterate_over(programs_->progs.read_memory, pid_);
    memory_request& request = programs_->data->memory_request;
    request.image = image_;
    std::string bytes;
    while (iterator_ && !was_busy_ && bytes.size() < size) {
        request.address = address + bytes.size();
        request.size = std::min<std::size_t>(size - bytes.size(), MOST_READ_BYTES);
        char outcome = READ_GONE;
        run_iterator(iterator_, 1, [&](std::string_view part) {
            outcome = part[0];
            return false;
        });
        if (outcome == READ_LOCKED && lock_waits_++ < kMostLockWaits) {
            sleep_for(kLockWaitNs);
            continue;
        }
        was_busy_ = outcome == READ_LOCKED || outcome == READ_GONE;
        if (outcome != READ_DONE) return {};
        bytes.append(request.bytes, request.size);
    }
    return bytes;
}

}  // namespace systoll
