#include "subjects/profile/programs.h"

#include <bpf/bpf.h>
#include <unistd.h>

namespace systoll {

// The kernel pauses a long walk with EAGAIN.
void run_iterator(const Link& iterator, std::size_t part_bytes,
                  const std::function<bool(std::string_view)>& take) {
    const Fd walk(std::max(-1, bpf_iter_create(bpf_link__fd(iterator.get()))));
    std::string part(part_bytes, 0);
    for (ssize_t size = 0; (size = ::read(walk.get(), part.data(), part.size())) != 0;) {
        if (size < 0 ? errno != EAGAIN && errno != EINTR
                     : !take({part.data(), static_cast<std::size_t>(size)}))
            break;
    }
}

std::string ImageMemory::read(std::uint64_t address, std::size_t size) const {
    if (!iterator_ && pid_ != 0) {
        bpf_iter_link_info process{};
        process.task.pid = pid_;
        bpf_iter_attach_opts options{};
        options.sz = sizeof(options);
        options.link_info = &process;
        options.link_info_len = sizeof(process);
        iterator_.reset(bpf_program__attach_iter(programs_->progs.read_memory, &options));
    }
    memory_request& request = programs_->bss->memory_request;
    request.image = image_;
    std::string bytes;
    while (iterator_ && bytes.size() < size) {
        request.address = address + bytes.size();
        request.size = std::min<std::size_t>(size - bytes.size(), MOST_READ_BYTES);
        char outcome = READ_NOT_NOW;
        run_iterator(iterator_, 1, [&](std::string_view part) {
            outcome = part[0];
            return false;
        });
        was_busy_ |= outcome == READ_NOT_NOW;
        if (outcome != READ_DONE) return {};
        bytes.append(request.bytes, request.size);
    }
    return bytes;
}

}  // namespace systoll
