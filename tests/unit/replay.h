// Gives the estimator what a trace gave it, from a file that SYSTOLL_WINDOWS named.
#pragma once

#include <string>
#include <vector>

#include "budget/estimator.h"
#include "core/interval.h"
#include "store/reader.h"

namespace systoll {

inline Interval replay_windows(const std::string& path) {
    RecordingReader reader(path);
    Sample whole;
    std::vector<Window> windows;
    std::size_t earlier = 0;
    while (std::optional<Sample> sample = reader.next()) {
        if (sample->coverage.budget_pct > 0) {
            estimate_calls(*sample, {windows, earlier}, false);
            whole.extend(*sample);
            earlier = windows.size();
            continue;
        }
        Window window{reader.next().value(), *std::move(sample)};
        for (auto& [id, process] : window.seen.processes) {
            if (window.seen.coverage.windows > 0) continue;
            // The exact stretch before the first window.
            for (const auto& [tid, thread] : process.threads) append(whole.processes[id], thread);
        }
        if (window.seen.coverage.windows == 0) {
            windows.clear();
            earlier = 1;
        }
        windows.push_back(std::move(window));
    }
    whole.coverage.groups[GROUP_SYSCALLS].detached_ns = 1;
    return make_interval(whole, {});
}

}  // namespace systoll
