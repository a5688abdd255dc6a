// The random numbers that fio 3.33 draws, so that a mix has the same reads, writes and sizes.
#pragma once

#include <array>
#include <cstdint>

namespace systoll {

// L'Ecuyer's taus88.
class FioRandom {
public:
    // A job has one stream for each kind of choice. These are their places among fio's.
    enum Stream : std::uint8_t { kReadSizes = 0, kWriteSizes = 1, kMix = 4, kOffsets = 6 };

    static FioRandom of(std::uint64_t seed, std::uint64_t job_number, Stream stream) {
        for (int i = 0; i < 4 + stream; i++) seed *= 0x9e370001;
        return FioRandom(static_cast<std::uint32_t>(seed * job_number + stream));
    }
    // Those of a job that is given no seed.
    static FioRandom usual_offsets(std::uint64_t job_number) {
        return FioRandom(static_cast<std::uint32_t>(0xb1899bed * job_number));
    }

    explicit FioRandom(std::uint32_t own) {
        std::uint32_t word = 53;
        for (std::size_t i = 0; i < state_.size(); i++) {
            word = word * 69069 ^ own;
            if (word < kParts.at(i).least) word += kParts.at(i).least;
            state_.at(i) = word;
        }
        for (int i = 0; i < 6; i++) next();
    }

    std::uint32_t next() {
        std::uint32_t all = 0;
        for (std::size_t i = 0; i < state_.size(); i++) {
            const auto [least, q, k_less_s, s] = kParts[i];
            all ^= state_[i] = (state_[i] & ~least) << s ^ (state_[i] << q ^ state_[i]) >> k_less_s;
        }
        return all;
    }

    std::uint64_t below(std::uint64_t limit) {
        std::uint64_t fraction = std::uint64_t{next()} << 32;
        if (limit > UINT32_MAX) fraction |= next();
        return static_cast<std::uint64_t>(__uint128_t{fraction} * limit >> 64);
    }

private:
    struct Part {
        std::uint32_t least;
        int q;
        int k_less_s;
        int s;
    };
    static constexpr std::array kParts{Part{1, 13, 19, 12}, Part{7, 2, 25, 4}, Part{15, 3, 11, 17}};

    std::array<std::uint32_t, 3> state_{};
};

}  // namespace systoll
