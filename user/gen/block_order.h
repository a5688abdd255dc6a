// The order in which a job visits its blocks.
#pragma once

#include <bit>
#include <cstdint>
#include <random>

namespace systoll {

class BlockOrder {
public:
    enum class Kind : std::uint8_t {
        kSequential,
        kShuffled,  // each block once in a pass, as with fio's random map
        kRandom,
    };

    BlockOrder(Kind kind, std::uint64_t blocks, std::uint64_t seed)
        : kind_(kind),
          blocks_(blocks),
          mask_(std::bit_ceil(blocks) - 1),
          shift_(static_cast<int>(std::bit_width(mask_)) / 2 + 1),
          random_(seed) {}

    std::uint64_t next() {
        if (kind_ == Kind::kRandom) return below(blocks_);
        if (position_ == blocks_) position_ = 0;
        if (kind_ == Kind::kSequential) return position_++;
        if (position_ == 0) key_ = random_();
        // Following a permutation of a power of two until it lands in range permutes the range.
        std::uint64_t block = permute(position_++);
        while (block >= blocks_) block = permute(block);
        return block;
    }

    std::uint64_t below(std::uint64_t limit) {
        return static_cast<std::uint64_t>(static_cast<__uint128_t>(random_()) * limit >> 64);
    }

private:
    // Each step can be undone within the mask, so no two values meet.
    [[nodiscard]] std::uint64_t permute(std::uint64_t value) const {
        for (int round = 0; round < 3; round++) {
            value = (value + (key_ >> (16 * round))) * 0x9e3779b97f4a7c15 & mask_;
            value ^= value >> shift_;
        }
        return value;
    }

    Kind kind_;
    std::uint64_t blocks_;
    std::uint64_t mask_;
    int shift_;
    std::uint64_t position_ = 0;
    std::uint64_t key_ = 0;
    std::mt19937_64 random_;
};

}  // namespace systoll
