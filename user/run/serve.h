// `systoll serve`.
#pragma once

#include "render/metrics.h"
#include "run/history_recorder.h"
#include "run/session.h"

namespace systoll {

struct Serve {
    static constexpr const char* kDefaultAddress = "127.0.0.1:9714";

    SessionOptions session;
    Metrics::Options metrics;
    std::string address;
    std::string textfile_path;
    HistoryOptions history;

    Serve() {
        session.targets.budget_pct = 1;
        session.targets.awaits_named = true;
        session.interval_ns = kSecond;
        session.first_interval_ns = 200 * kMillisecond;
    }

    // Returns the exit status.
    [[nodiscard]] int run(const Argv& command) const;
};

}  // namespace systoll
