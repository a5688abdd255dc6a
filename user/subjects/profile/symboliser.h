// Names the frames of sampled stacks, and tells the probes of each process's runtime.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>

#include "subjects/profile/code_files.h"
#include "subjects/profile/programs.h"
#include "symbols/jit_names.h"

namespace systoll {

class Symboliser {
public:
    Symboliser(const ProfileSkeleton& programs, CodeFiles& files)
        : programs_(programs), files_(files) {}

    // The innermost first. Absent if the interrupt found the thread in user code.
    std::optional<Runtime::Frames> name_kernel_frames(const stack_event& event, bool is_from_tick);
    // `frames` are the kernel's.
    StackRef name(const stack_event& event, Runtime::Frames frames);

    // Whether the probes have learned of one since the last time.
    bool take_new_runtimes() { return std::exchange(has_new_runtimes_, false); }
    // By command, why its processes have only native frames.
    [[nodiscard]] const std::map<std::string, std::string>& unknown_runtimes() const {
        return unknown_runtimes_;
    }
    // Forgets the processes that have gone.
    void rest();

private:
    struct Image {
        std::uint32_t pid = 0;
        std::unique_ptr<Runtime> runtime;
        bool is_settled = false;  // it has its runtime, or never will
        int attempts = 0;
        std::uint64_t retry_ns = 0;
        std::uint64_t used_ns = 0;
        std::optional<JitNames> jit;
    };
    enum class KernelRole : std::uint8_t { kOther, kInterruptEntry, kProbe, kFilter };
    struct KernelFrame {
        FrameRef frame;
        KernelRole role;
    };

    Image& image_of(const stack_event& event);
    void find_runtime(const stack_event& event, const stack_frame& frame, CodeFile& file);
    const KernelFrame& kernel_frame_at(std::uint64_t address);
    void forget_images(const std::function<bool(const Image&)>& is_unwanted);

    const ProfileSkeleton& programs_;
    CodeFiles& files_;
    std::unordered_map<std::uint64_t, Image> images_;
    std::unordered_map<std::uint64_t, KernelFrame> kernel_frames_;
    std::map<std::string, std::string> unknown_runtimes_;
    bool has_new_runtimes_ = false;
};

}  // namespace systoll
