// Which I/O a job does next, and when it has done, by fio's rules. It makes no syscall.
#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <vector>

#include "gen/block_order.h"
#include "gen/fio_random.h"
#include "gen/io_files.h"

namespace systoll {

struct IoStep {
    enum Kind : std::uint8_t { kRead = kReading, kWrite = kWriting, kFsync, kFdatasync };

    Kind kind = kRead;
    std::size_t file = 0;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
    bool starts_over = false;  // in that file, within a pass that has no end
};

class IoOrder {
public:
    // Is told the direction that is due, and may wait or give the other.
    using Pace = absl::FunctionRef<Direction(Direction)>;

    explicit IoOrder(const IoJob& job);

    // Returns false if there is to be no other.
    bool begin_pass();
    // Absent at the end of the pass.
    std::optional<IoStep> next(Pace pace);
    [[nodiscard]] bool has_just_synced() const { return has_just_synced_; }

private:
    struct Place {
        ByDirection<std::uint64_t> next{};
        std::optional<Shuffle> shuffle;
        std::optional<BlockMap> map;
        bool is_done = false;
    };
    struct Draws {
        ByDirection<FioRandom> sizes;
        FioRandom mix;
        FioRandom offsets;
    };

    [[nodiscard]] Draws first_draws() const;
    [[nodiscard]] bool has_done_enough() const;
    void start_over(std::size_t file);
    std::size_t next_file();
    [[nodiscard]] std::optional<IoStep::Kind> due_sync() const;
    Direction next_direction();
    std::optional<std::uint64_t> sequential_offset(IoStep& step);
    std::optional<std::uint64_t> random_offset(IoStep& step);
    std::uint64_t next_size(Direction direction, std::uint64_t room);
    bool place(IoStep& step);

    const IoJob& job_;
    const IoOptions& options_;
    bool is_random_;
    bool is_mixed_;
    bool writes_;
    std::uint64_t least_block_;
    std::uint64_t pass_limit_;
    std::uint64_t seed_;
    Draws draws_;
    std::vector<Place> places_;
    std::size_t file_ = 0;  // whose turn it is
    std::size_t files_done_ = 0;
    Direction direction_;
    std::uint64_t next_draw_at_ = 0;  // I/Os in that direction
    ByDirection<std::uint64_t> issued_{};
    std::uint64_t bytes_ = 0;
    std::uint64_t pass_bytes_ = 0;
    std::uint64_t passes_ = 0;
    bool has_just_synced_ = false;
};

}  // namespace systoll
