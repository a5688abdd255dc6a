// Passes the profile's stacks, with their threads and times, to the subject that explains requests.
#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "core/profile.h"

namespace systoll {

struct FedStack {
    std::uint64_t time_ns = 0;
    std::uint32_t thread = 0;  // its slot
    std::uint32_t sleep = 0;   // its number among the thread's
    std::uint64_t object_id = 0;
    StackTime time;
};

class StackFeed {
public:
    void add(FedStack stack) {
        const std::scoped_lock lock(mutex_);
        if (stacks_.size() < room_) stacks_.push_back(std::move(stack));
    }

    // Until the next time, stacks are kept only if `wants_more`.
    std::vector<FedStack> take(bool wants_more) {
        constexpr std::size_t kRoom = 1 << 14;
        const std::scoped_lock lock(mutex_);
        room_ = wants_more ? kRoom : 0;
        return std::exchange(stacks_, {});
    }

private:
    std::mutex mutex_;
    std::size_t room_ = 0;
    std::vector<FedStack> stacks_;
};

}  // namespace systoll
