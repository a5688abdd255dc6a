// Keeps a history of a live trace, for `record` and `serve`.
#pragma once

#include <memory>
#include <string>

#include "history/retention.h"
#include "run/session.h"

namespace systoll {

class HistoryWriter;

struct HistoryOptions {
    std::string folder;
    Keep keep;
};

class HistoryRecorder {
public:
    // Does nothing if no folder is named.
    HistoryRecorder(const HistoryOptions& options, bool by_thread, bool quiet);
    ~HistoryRecorder();

    // A write that fails is a warning and a gap, and the trace goes on.
    void add(const Sample& sample);
    [[nodiscard]] bool has_written() const { return has_written_; }

private:
    std::unique_ptr<HistoryWriter> writer_;
    std::uint64_t end_ns_ = 0;  // of the last Sample, on the monotonic clock
    std::uint64_t lost_ = 0;
    bool has_written_ = false;
    bool has_told_full_ = false;
};

}  // namespace systoll
