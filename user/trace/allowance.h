// A share of one CPU's time, which can be saved up for a while.
#pragma once

#include <algorithm>

#include "base/clock.h"
#include "core/tally.h"

namespace systoll {

class Allowance {
public:
    // A share of 0 has no limit.
    Allowance(double share, std::uint64_t saved_for_ns)
        : share_(share),
          most_ns_(share * real(saved_for_ns)),
          left_ns_(most_ns_),
          at_ns_(now_ns()) {}

    void spend(std::uint64_t ns) {
        const std::uint64_t before_ns = std::exchange(at_ns_, now_ns());
        left_ns_ = std::clamp(left_ns_ + share_ * real(at_ns_ - before_ns) - real(ns),
                              -kMostDebt * most_ns_, most_ns_);
    }

    [[nodiscard]] bool is_overdrawn() const { return left_ns_ < 0; }
    [[nodiscard]] bool is_full() const { return left_ns_ >= most_ns_; }

private:
    static constexpr double kMostDebt = 8;

    double share_;
    double most_ns_;
    double left_ns_;
    std::uint64_t at_ns_;
};

}  // namespace systoll
