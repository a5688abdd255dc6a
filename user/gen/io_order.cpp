#include "gen/io_order.h"

#include <random>

namespace systoll {
namespace {

std::uint64_t seed_of(const IoOptions& options) {
    constexpr std::uint64_t kFiosSeed = 0x89;
    if (options.seed) return *options.seed;
    return options.repeats_draws ? kFiosSeed : std::random_device{}();
}

Direction other_than(Direction direction) {
    return direction == kReading ? kWriting : kReading;
}

std::uint64_t pass_limit_of(const IoJob& job) {
    const IoOptions& options = *job.options;
    // fio holds a pass to its size only where I/O is queued. Otherwise the files' ends stop it.
    const bool is_queued = options.engine == "libaio" || options.engine == "io_uring";
    if (options.time_based ? !options.reads_back() : !is_queued) return UINT64_MAX;
    const bool may_revisit = options.writes() && options.is_random() && !options.random_map;
    return may_revisit ? std::max(job.pass_bytes, job.io_bytes) : job.pass_bytes;
}

}  // namespace

IoOrder::IoOrder(const IoJob& job)
    : job_(job),
      options_(*job.options),
      is_random_(options_.is_random()),
      is_mixed_(options_.is_mixed()),
      writes_(options_.writes()),
      least_block_(options_.least_block()),
      pass_limit_(pass_limit_of(job)),
      seed_(seed_of(options_)),
      draws_(first_draws()),
      places_(job.ranges.size()),
      direction_(options_.reads() ? kReading : kWriting) {
    for (std::size_t file = 0; file < places_.size(); file++) start_over(file);
}

IoOrder::Draws IoOrder::first_draws() const {
    const auto stream = [&](FioRandom::Stream which) {
        return FioRandom::of(seed_, job_.number, which);
    };
    // What is to be verified has the sizes that a reading job would expect.
    return {{stream(FioRandom::kReadSizes),
             stream(options_.has_method ? FioRandom::kReadSizes : FioRandom::kWriteSizes)},
            stream(FioRandom::kMix),
            options_.seed || !options_.repeats_draws ? stream(FioRandom::kOffsets)
                                                     : FioRandom::usual_offsets(job_.number)};
}

void IoOrder::start_over(std::size_t file) {
    const FileRange& range = job_.ranges[file];
    Place& place = places_[file];
    place.next.fill(range.offset);
    place.is_done = false;
    if (!is_random_ || !options_.random_map) return;
    const std::uint64_t blocks =
        std::min(range.bytes, range.file_bytes - range.offset) / least_block_;
    if (least_block_ == options_.most_block()) {
        place.shuffle.emplace(blocks, draws_.offsets.below(UINT64_MAX));
    } else if (place.map) {
        place.map->clear();
    } else {
        place.map.emplace(blocks);
    }
}

bool IoOrder::has_done_enough() const {
    const std::uint64_t issued = issued_[kReading] + issued_[kWriting];
    if (options_.ops > 0 && issued >= options_.ops) return true;
    if (options_.time_based) return false;
    if (options_.number_ios > 0 && issued / options_.loops >= options_.number_ios) return true;
    return bytes_ / options_.loops >= job_.io_bytes;
}

bool IoOrder::begin_pass() {
    if (passes_++ == 0) return true;
    // fio begins one of its loops even with nothing left to do, and makes its end_fsync.
    const bool is_a_loop = passes_ <= options_.loops;
    if (pass_bytes_ == 0 || (has_done_enough() && !is_a_loop)) return false;
    if (!options_.time_based && !is_a_loop) {
        // Only what io_size still asks for, and only if a block of any size would fit in that.
        const bool is_short = bytes_ + options_.most_block() <= job_.io_bytes;
        const bool has_io_size = options_.io_size.amount > 0 && !options_.io_size.is_percent;
        if (!is_short || (files_done_ == places_.size() && !has_io_size)) return false;
    }
    if (options_.repeats_draws && !options_.seed) draws_ = first_draws();
    if (options_.one_file_at_a_time) file_ = (file_ + 1) % places_.size();
    for (std::size_t file = 0; file < places_.size(); file++) start_over(file);
    files_done_ = pass_bytes_ = next_draw_at_ = 0;
    has_just_synced_ = false;
    return true;
}

std::size_t IoOrder::next_file() {
    const auto move_on = [&] {
        return std::exchange(file_, file_ + 1 == places_.size() ? 0 : file_ + 1);
    };
    while (places_[file_].is_done) move_on();
    return options_.one_file_at_a_time ? file_ : move_on();
}

// It comes before the next I/O, so there is none after the last write, and in a mix there is one
// for each read that follows such a write.
std::optional<IoStep::Kind> IoOrder::due_sync() const {
    const std::uint64_t writes = issued_[kWriting];
    if (writes == 0 || has_just_synced_) return std::nullopt;
    if (options_.fsync_every > 0 && writes % options_.fsync_every == 0) return IoStep::kFsync;
    if (options_.fdatasync_every > 0 && writes % options_.fdatasync_every == 0)
        return IoStep::kFdatasync;
    return std::nullopt;
}

// A direction that is far behind its share keeps its turn.
Direction IoOrder::next_direction() {
    if (!is_mixed_ || issued_[direction_] < next_draw_at_) return direction_;
    const Direction drawn = draws_.mix.below(100) < options_.read_pct ? kReading : kWriting;
    if (drawn != direction_)
        next_draw_at_ = issued_[other_than(drawn)] *
                        (drawn == kReading ? options_.read_pct : 100 - options_.read_pct) / 100;
    return drawn;
}

std::optional<std::uint64_t> IoOrder::sequential_offset(IoStep& step) {
    const FileRange& range = job_.ranges[step.file];
    std::uint64_t& next = places_[step.file].next[step.kind];
    step.starts_over =
        options_.time_based && places_.size() == 1 && next >= range.offset + range.bytes;
    if (step.starts_over) next = range.offset;
    return next < range.offset + range.bytes ? std::optional(next) : std::nullopt;
}

std::optional<std::uint64_t> IoOrder::random_offset(IoStep& step) {
    const FileRange& range = job_.ranges[step.file];
    Place& place = places_[step.file];
    const std::uint64_t unit = options_.blocks[step.kind].least;
    const auto draw = [&]() -> std::optional<std::uint64_t> {
        const std::optional<std::uint64_t> block =
            place.shuffle ? place.shuffle->next()
                          : draws_.offsets.below(
                                std::min(range.bytes, range.file_bytes - range.offset) / unit);
        if (!block || !place.map) return block ? std::optional(*block * unit) : std::nullopt;
        const std::optional<std::uint64_t> free =
            place.map->free_from(*block * unit / least_block_);
        return free ? std::optional(*free * least_block_) : std::nullopt;
    };
    std::optional<std::uint64_t> offset = draw();
    step.starts_over = !offset && options_.time_based;
    if (step.starts_over) {
        start_over(step.file);
        offset = draw();
    }
    return offset ? std::optional(range.offset + *offset) : std::nullopt;
}

// 0 if none fits.
std::uint64_t IoOrder::next_size(Direction direction, std::uint64_t room) {
    const auto& [least, most, split] = options_.blocks[direction];
    if (least == most) return least;
    constexpr int kMostDraws = 1000;
    for (int draws = 0; least <= room && draws < kMostDraws; draws++) {
        const std::uint64_t drawn = draws_.sizes[direction].next();
        std::uint64_t bytes = least + (most * drawn >> 32);
        for (std::uint64_t pct = 0; const BlockSizes::Share& share : split) {
            if (share.pct == 0) continue;
            bytes = share.bytes;
            if (drawn / (pct += share.pct) <= UINT32_MAX / 100 && bytes <= room) break;
        }
        bytes = std::min(most, bytes - bytes % least);
        if (bytes <= room) return bytes;
    }
    return least <= room ? least : 0;
}

// Returns false if the file has no room left for it.
bool IoOrder::place(IoStep& step) {
    const FileRange& range = job_.ranges[step.file];
    const auto direction = static_cast<Direction>(step.kind);
    const std::optional<std::uint64_t> offset =
        is_random_ ? random_offset(step) : sequential_offset(step);
    if (!offset) return false;
    step.offset = *offset;
    step.bytes = next_size(direction, range.offset + range.bytes - step.offset);
    if (step.bytes == 0 || step.offset + step.bytes > range.file_bytes) return false;
    if (std::optional<BlockMap>& map = places_[step.file].map) {
        const std::uint64_t blocks = (step.bytes + least_block_ - 1) / least_block_;
        step.bytes =
            std::min(step.bytes,
                     least_block_ * map->take((step.offset - range.offset) / least_block_, blocks));
    }
    places_[step.file].next[direction] = step.offset + step.bytes;
    return true;
}

std::optional<IoStep> IoOrder::next(Pace pace) {
    if (has_done_enough() || pass_bytes_ >= pass_limit_) return std::nullopt;
    while (files_done_ < places_.size()) {
        IoStep step{.file = next_file()};
        if (const std::optional<IoStep::Kind> sync = writes_ ? due_sync() : std::nullopt) {
            has_just_synced_ = true;
            step.kind = *sync;
            return step;
        }
        direction_ = pace(next_direction());
        step.kind = static_cast<IoStep::Kind>(direction_);
        if (place(step)) {
            issued_[direction_]++;
            bytes_ += step.bytes;
            pass_bytes_ += step.bytes;
            has_just_synced_ = false;
            return step;
        }
        places_[step.file].is_done = true;
        files_done_++;
    }
    return std::nullopt;
}

}  // namespace systoll
