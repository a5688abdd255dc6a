#include "subjects/profile/symboliser.h"

#include <bpf/bpf.h>

#include <algorithm>

#include "base/clock.h"
#include "base/word_lists.h"
#include "host/perf_map.h"
#include "subjects/profile/report.h"
#include "trace/tables.h"

namespace systoll {
namespace {

constexpr std::size_t kMostKernelFrames = 16384;
// A syscall's wrappers are among this many innermost frames.
constexpr std::size_t kWrapperDepth = 4;
constexpr std::uint64_t kSetUpRetryNs = 20 * kMillisecond;
// After a failure, sleeping threads are walked again this many times, for another try.
constexpr int kEagerAttempts = 8;

constexpr std::string_view kInterruptEntries =
    "asm_sysvec_* asm_common_interrupt el0t_64_irq el1h_64_irq xen_asm_exc_*";
constexpr std::string_view kProbeEntries =
    "bpf_prog_* bpf_trace_run* __bpf_trace_* __traceiter_* syscall_trace_enter* trace_syscall_* "
    "syscall_exit_work* syscall_trace_exit*";

bool is_native(const stack_frame& frame) {
    return frame.kind == FRAME_IN_FILE || frame.kind == FRAME_ANONYMOUS;
}

}  // namespace

const Symboliser::KernelFrame& Symboliser::kernel_frame_at(std::uint64_t address) {
    if (const auto known = kernel_frames_.find(address); known != kernel_frames_.end())
        return known->second;
    if (kernel_frames_.size() >= kMostKernelFrames) kernel_frames_.clear();
    run_program(programs_->progs.name_kernel_function, address);
    std::string name = programs_->data->kernel_name;
    // Its address would give away the kernel's layout.
    if (name.empty() || name.starts_with("0x")) name = "[kernel]";
    const KernelRole role = is_in(kInterruptEntries, name)   ? KernelRole::kInterruptEntry
                            : is_in(kProbeEntries, name)     ? KernelRole::kProbe
                            : is_in(kSeccompFunctions, name) ? KernelRole::kFilter
                                                             : KernelRole::kOther;
    return kernel_frames_[address] = {make_frame({name, Layer::kKernel}), role};
}

// A tracepoint's stack begins with the interrupt's own frames. What probes do is left out.
std::optional<Runtime::Frames> Symboliser::name_kernel_frames(const stack_event& event,
                                                              bool is_from_tick) {
    Runtime::Frames frames;
    bool is_in_kernel = false;
    bool is_in_filter = false;  // which shares its entry with the probes
    for (std::size_t i = 0; i < std::min<std::size_t>(event.kernel_depth, MOST_KERNEL_FRAMES);
         i++) {
        const KernelFrame& named = kernel_frame_at(event.kernel_frames[i] - (i > 0 ? 1 : 0));
        if (is_from_tick) {
            is_from_tick = named.role != KernelRole::kInterruptEntry;
            continue;
        }
        is_in_kernel = true;
        frames.push_back(named.frame);
        is_in_filter |= named.role == KernelRole::kFilter;
        if (named.role == KernelRole::kProbe && !is_in_filter) frames.clear();
    }
    return is_in_kernel || event.call != CALL_NONE ? std::optional(frames) : std::nullopt;
}

Symboliser::Image& Symboliser::image_of(const stack_event& event) {
    if (images_.size() >= MOST_RUNTIMES && !images_.contains(event.image)) {
        std::vector<std::uint64_t> uses_ns;
        uses_ns.reserve(images_.size());
        for (const auto& [id, image] : images_) uses_ns.push_back(image.used_ns);
        std::ranges::sort(uses_ns);
        forget_images(
            [&](const Image& image) { return image.used_ns <= uses_ns[uses_ns.size() / 4]; });
    }
    Image& image = images_[event.image];
    image.pid = event.pid;
    image.used_ns = now_ns();
    return image;
}

void Symboliser::find_runtime(const stack_event& event, const stack_frame& frame, CodeFile& file) {
    Image& image = image_of(event);
    if (image.is_settled || now_ns() < image.retry_ns) return;
    const ImageMemory memory(programs_, event.pid, event.image);
    const std::uint64_t start_ns = now_ns();
    runtime_layout layout{.kind = RUNTIME_UNKNOWN, .python = {}};
    std::string reason;
    try {
        image.runtime = file.language()->open(file.exports(frame.mark, frame.address), memory);
    } catch (const Error& error) {
        reason = error.what();
    }
    if (memory.was_busy() || (!image.runtime && reason.empty())) {
        image.runtime.reset();
        image.retry_ns = now_ns() + std::max(kSetUpRetryNs, 10 * (now_ns() - start_ns));
        has_new_runtimes_ |= image.attempts++ < kEagerAttempts;
        return;
    }
    if (image.runtime) layout = image.runtime->layout;
    if (!image.runtime && unknown_runtimes_.size() < kMostUnknownRuntimes)
        unknown_runtimes_[std::string(name_in(event.comm))] = reason;
    bpf_map_update_elem(bpf_map__fd(programs_->maps.runtimes), &event.image, &layout, BPF_ANY);
    image.is_settled = has_new_runtimes_ = true;
}

StackRef Symboliser::name(const stack_event& event, Runtime::Frames frames) {
    static const FrameRef unknown = make_frame({"[unknown]", Layer::kStub});
    const std::span raw(event.frames, std::min<std::size_t>(event.depth, MOST_FRAMES));
    const bool is_hosted = !std::ranges::all_of(raw, is_native);
    const ImageMemory memory(programs_, event.pid, event.image);
    Runtime* runtime = is_hosted ? image_of(event).runtime.get() : nullptr;
    bool is_cut = (event.flags & STACK_WHOLE) == 0;
    Runtime::Frames user;
    user.reserve(raw.size());
    for (const stack_frame& frame : raw) {
        if (frame.kind == FRAME_ANONYMOUS && runtime != nullptr) {
            user.push_back(anonymous_frame());
        } else if (frame.kind == FRAME_ANONYMOUS) {
            std::optional<JitNames>& jit = image_of(event).jit;
            if (!jit)
                jit.emplace(
                    [map = std::make_shared<PerfMapFile>(event.pid)] { return map->read(); });
            user.push_back(jit->frame_at(frame.address));
        } else if (frame.kind != FRAME_IN_FILE) {
            if (runtime == nullptr) user.push_back(unnamed_frame());
            if (runtime != nullptr)
                std::ranges::copy(runtime->name(frame, memory), std::back_inserter(user));
        } else if (CodeFile* file = files_.find(frame, event.pid, event.image)) {
            const bool may_wrap = &frame < raw.data() + kWrapperDepth;
            file->add_frames(frame.mark, may_wrap ? event.call : Call{CALL_NONE}, is_hosted, user);
            if ((event.flags & STACK_HAS_RUNTIME) != 0 || file->language() == nullptr) continue;
            find_runtime(event, frame, *file);
            is_cut = true;  // it lacks the program's own frames
        } else {
            user.push_back(unknown);
        }
    }
    if (runtime != nullptr) runtime->tidy(user, event.flags);
    std::ranges::move(user, std::back_inserter(frames));
    is_cut |= frames.size() > kDeepestStack;
    frames.resize(std::min(frames.size(), kDeepestStack));
    if (frames.empty()) frames.push_back(unknown);
    std::ranges::reverse(frames);
    return make_stack(std::move(frames), is_cut);
}

void Symboliser::forget_images(const std::function<bool(const Image&)>& is_unwanted) {
    std::erase_if(images_, [&](const auto& entry) {
        if (!is_unwanted(entry.second)) return false;
        bpf_map_delete_elem(bpf_map__fd(programs_->maps.runtimes), &entry.first);
        return true;
    });
}

void Symboliser::rest() {
    const std::uint64_t time_ns = now_ns();
    forget_images([&](const Image& image) {
        return time_ns > image.used_ns + kSecond && has_gone(image.pid);
    });
}

}  // namespace systoll
