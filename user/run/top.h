// `systoll top`.
#pragma once

#include "base/time_range.h"
#include "run/printer.h"
#include "run/session.h"

namespace systoll {

struct Top {
    SessionOptions session;
    ReportOptions report;
    bool batch = false;
    std::string demo;
    std::string recording;
    TimeRange range;  // of that

    Top() {
        session.targets.budget_pct = 1;
        session.interval_ns = kSecond;
    }

    // Returns the exit status.
    int run(Argv command);

private:
    [[nodiscard]] int play(const std::optional<std::string>& terminal, const Argv& command) const;
    int watch(const std::string& terminal, const Argv& command);
};

}  // namespace systoll
