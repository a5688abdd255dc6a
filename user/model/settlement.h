// What the windows saw of each task, and how that becomes an estimate with an error bar.
#pragma once

#include <cstdint>
#include <map>

#include "model/sample.h"

namespace systoll {

// Sums over the windows of products of x (events), c (CPU time) and s (time stood for).
struct Moments {
    double x = 0;
    double xx = 0;
    double xc = 0;
    double xs = 0;
    double seen = 0;  // events, unweighted
    double open = 0;  // x in the open window

    void close(double cpu_ns, double stands_for_ns);
    Moments& operator+=(const Moments& other);
};

struct AccountRow {
    Tally tally;
    Moments moments;
    double asleep_ns = 0;
    std::uint64_t sleeps = 0;
};

// One process or thread. Times are weighted, and CPU time is without the probes'.
struct Account {
    std::map<Call, AccountRow> rows;
    Moments calls;
    double paced_calls = 0;  // had the probes slowed nothing
    double cpu_ns = 0;
    double cpu_squares = 0;
    double open_cpu_ns = 0;
    double doubtful_ns = 0;  // of cpu_ns
    double hits = 0;
    double blocked_ns = 0;
    double asleep_ns = 0;

    void close_window(double stands_for_ns);
    void merge(const Account& other);
};

struct ProcessAccount : Account {
    std::map<TaskId, Account> threads;
};

struct GroupWindows {
    double count = 0;
    double length_ns = 0;
    double s = 0;
    double ss = 0;
    Moments events;
};

// Squared, for counts that are scaled by time.
double chance_by_time(const Moments& moments, const GroupWindows& windows);

class Settlement {
public:
    // CPU time is known for all of the span but its first `unclocked_ns`.
    Settlement(const GroupWindows& windows, double span_ns, double unclocked_ns);

    [[nodiscard]] bool is_often_seen(const Account& account, const Activity& activity) const;
    // Adds the estimated syscalls to `activity`, which has the task's usage over the span.
    void settle(Account& account, Activity& activity) const;

private:
    struct Method {
        double factor = 0;
        bool by_cpu = false;
        double bias_share = 0;
    };

    [[nodiscard]] Method choose(const Account& account, const Activity& activity) const;
    [[nodiscard]] ErrorBar error_of(const Moments& moments, const Account& account,
                                    const Method& method) const;

    const GroupWindows& windows_;
    double span_ns_;
    double clocked_ns_;
};

}  // namespace systoll
