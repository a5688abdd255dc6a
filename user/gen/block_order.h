// Ways to visit each block of a file once, in random order.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

namespace systoll {

// For blocks of one size. It needs no memory.
class Shuffle {
public:
    Shuffle(std::uint64_t blocks, std::uint64_t key)
        : blocks_(blocks),
          mask_(std::bit_ceil(blocks) - 1),
          shift_(static_cast<int>(std::bit_width(mask_)) / 2 + 1),
          key_(key) {}

    std::optional<std::uint64_t> next() {
        if (position_ == blocks_) return std::nullopt;
        // Following a permutation of a power of two until it lands in range permutes the range.
        std::uint64_t block = permute(position_++);
        while (block >= blocks_) block = permute(block);
        return block;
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

    std::uint64_t blocks_;
    std::uint64_t mask_;
    int shift_;
    std::uint64_t key_;
    std::uint64_t position_ = 0;
};

// For I/O of several sizes: a bit for each of the smallest.
class BlockMap {
public:
    explicit BlockMap(std::uint64_t blocks)
        : blocks_(blocks), free_(blocks), used_((blocks + 63) / 64) {}

    void clear() {
        std::ranges::fill(used_, 0);
        free_ = blocks_;
    }

    // That one or the next, going round at the end.
    [[nodiscard]] std::optional<std::uint64_t> free_from(std::uint64_t block) const {
        while (free_ > 0) {
            if (block >= blocks_) block = 0;
            const int used = std::countr_one(used_[block / 64] >> block % 64);
            if (used == 0) return block;
            block += used;
        }
        return std::nullopt;
    }

    // Takes up to `count`, as far as the first that is used. Returns how many.
    std::uint64_t take(std::uint64_t first, std::uint64_t count) {
        std::uint64_t block = first;
        for (;
             block < blocks_ && block - first < count && (used_[block / 64] >> block % 64 & 1) == 0;
             block++)
            used_[block / 64] |= std::uint64_t{1} << block % 64;
        free_ -= block - first;
        return block - first;
    }

private:
    std::uint64_t blocks_;
    std::uint64_t free_;
    std::vector<std::uint64_t> used_;
};

}  // namespace systoll
