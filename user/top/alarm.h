// The finding in the live view's header. One near its threshold comes and goes, and two of a size
// change places, so the one that is shown stays until it has been gone for a while.
#pragma once

#include <algorithm>
#include <memory>

#include "base/clock.h"
#include "top/feed.h"

namespace systoll {

class Alarm {
public:
    void follow(const std::shared_ptr<const Frame>& frame, bool lingers) {
        constexpr std::uint64_t kLingerNs = 10 * kSecond;
        const std::vector<Finding>& findings = frame->interval.findings;
        if (!lingers || (frame_ && frame->elapsed_ns - first_at_ns_ >= kLingerNs))
            finding_ = nullptr;
        // A hang cannot wait its turn.
        if (!findings.empty() && (finding_ == nullptr || findings[0].id == "hung"))
            finding_ = findings.data();
        const auto same = std::ranges::find_if(findings, [&](const Finding& each) {
            return each.id == finding_->id && each.program.key() == finding_->program.key();
        });
        if (same != findings.end()) {
            finding_ = &*same;
            frame_ = frame;
            if (same == findings.begin()) first_at_ns_ = frame->elapsed_ns;
        }
        if (finding_ == nullptr) frame_.reset();
        age_ns_ = frame_ ? frame->elapsed_ns - frame_->elapsed_ns : 0;
    }

    // Null if there is none.
    [[nodiscard]] const Finding* finding() const { return finding_; }
    // The last frame that had it, and how long ago that was.
    [[nodiscard]] const Frame* frame() const { return frame_.get(); }
    [[nodiscard]] std::uint64_t age_ns() const { return age_ns_; }

private:
    std::shared_ptr<const Frame> frame_;
    const Finding* finding_ = nullptr;
    std::uint64_t first_at_ns_ = 0;  // when it last ranked first
    std::uint64_t age_ns_ = 0;
};

}  // namespace systoll
