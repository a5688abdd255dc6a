// Adds Samples to a history, and their sums to its coarser levels.
//
// Each Sample is on disk before it is added to a sum. Sums that a kill loses, the next writer makes
// again from there. So it makes no difference how a writer ends.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "history/entry_reader.h"
#include "history/folder.h"
#include "store/line_encoder.h"

namespace systoll {

class HistoryWriter {
public:
    HistoryWriter(const std::string& path, Keep keep, RecordingHeader header);

    // If it throws, as on a full disk, that Sample is a gap and the next may be tried.
    void add(const Sample& sample, std::uint64_t end_unix_ns);
    // Whether the size limit has cost a span, and not only detail.
    [[nodiscard]] bool has_dropped_past() const { return folder_.has_dropped_past(); }

private:
    struct Sum {
        Label label;
        Sample sample;
    };
    struct Seen {
        std::uint64_t end_ns = 0;
        double cost_ns = 0;  // when it was new
    };

    void find_unsummed();
    void catch_up();
    Label label_for(const Sample& sample, std::uint64_t end_unix_ns);
    [[nodiscard]] PendingSums pending_sums() const;
    void make_room(std::uint64_t now_ns);
    [[nodiscard]] std::string pack_to_fit(Label label, const Sample& sample,
                                          LineEncoder& encoder) const;
    [[nodiscard]] std::string pack_sum(Sum& sum) const;
    void make_way(std::uint8_t level, const Label& next);
    void add_to_sum(std::uint8_t level, const Label& label, const Sample& sample);
    void write_sum(std::uint8_t level);
    void note_findings(const Sum& sum);

    HistoryFolder folder_;
    RecordingHeader header_;
    std::uint8_t top_level_;
    std::uint64_t entry_bytes_;
    std::array<std::optional<Sum>, kLevels.size()> sums_;
    std::uint64_t partial_end_ns_ = 0;  // how far the top level's unfinished sum is on disk
    LineEncoder encoder_{false};        // of the finest level
    Label last_;
    Break cause_ = Break::kRestart;
    std::map<std::string, Seen> findings_;  // by id and program
    std::uint64_t diagnosed_ns_ = 0;

    // What earlier writers left, until it is summed.
    std::unique_ptr<Catalog> earlier_;
    std::deque<const Entry*> unsummed_;
};

}  // namespace systoll
