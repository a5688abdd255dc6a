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
        batch_ = static_cast<int>(std::clamp(batch_ns() / time([] { null_call(); }), 8.0, 128.0));
    }

    // For an operation that is known to take `least_ns` or more. A long batch would also time
    // whatever else a busy CPU runs.
    explicit Stopwatch(double least_ns) : Stopwatch() {
        batch_ = static_cast<int>(std::clamp<double>(batch_ns() / least_ns, 1, batch_));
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
    [[nodiscard]] double batch_ns() const { return std::max(8000.0, 10 * clock_ns_); }

    double clock_ns_ = 0;
    int batch_ = 16;
};

}  // namespace systoll
