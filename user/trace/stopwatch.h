// Times very short operations.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/clock.h"
#include "base/quantile.h"

namespace systoll {

// Every kernel has it, no library caches it, and it does next to nothing.
inline void null_call() {
    syscall(SYS_getppid);
}

class Stopwatch {
public:
    // Sizes its batches to this machine: short enough that most meet no interrupt.
    Stopwatch() {
        std::vector<double> reads(9);
        for (double& read : reads) {
            const std::uint64_t start = now_ns();
            read = static_cast<double>(now_ns() - start);
        }
        clock_ns_ = median(reads);
        constexpr double kBatchNs = 8000;
        batch_ = static_cast<int>(
            std::clamp(std::max(kBatchNs, 10 * clock_ns_) / time([] { null_call(); }), 8.0, 128.0));
    }

    // Nanoseconds per run, over one batch.
    template <typename Operation>
    [[nodiscard]] double time_batch(const Operation& operation) const {
        const std::uint64_t start = now_ns();
        for (int i = 0; i < batch_; i++) operation();
        return std::max(1.0, (static_cast<double>(now_ns() - start) - clock_ns_) / batch_);
    }

    // The median of several batches, after two that warm the caches and branch predictors.
    template <typename Operation>
    [[nodiscard]] double time(const Operation& operation) const {
        std::vector<double> batches(kWarmUpBatches + kBatches);
        for (double& batch : batches) batch = time_batch(operation);
        return median({batches.begin() + kWarmUpBatches, batches.end()});
    }

    [[nodiscard]] double clock_ns() const { return clock_ns_; }

    static constexpr int kWarmUpBatches = 2;
    static constexpr int kBatches = 5;

private:
    double clock_ns_ = 0;
    int batch_ = 16;
};

}  // namespace systoll
