// `systoll record`.
#pragma once

#include "run/history_recorder.h"
#include "run/recorder.h"
#include "run/session.h"

namespace systoll {

struct Record {
    SessionOptions session;
    RecordOptions file;
    HistoryOptions history;
    bool by_thread = false;
    bool has_budget = false;  // the user gave one, or turned it off

    Record() { session.interval_ns = kSecond; }

    // Returns the exit status.
    [[nodiscard]] int run(const Argv& command) const;

private:
    [[nodiscard]] int keep_history(const Argv& command) const;
};

}  // namespace systoll
