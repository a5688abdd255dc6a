// Running totals in Prometheus's text format. docs/metrics.md lists them.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "core/host.h"
#include "core/interval.h"
#include "core/table.h"

namespace systoll {

class Metrics {
public:
    struct Options {
        std::string by = "comm";           // or "cgroup", "container", "pod" or "unit"
        std::uint64_t most_series = 2000;  // pairs of a name and a syscall
    };

    Metrics(const Host& host, Options options);

    void add(const Interval& interval, std::uint64_t unix_ns);
    [[nodiscard]] std::string render() const;

private:
    // The processes of one name or cgroup.
    struct Group {
        std::vector<Figure> counters;
        std::map<std::string, std::vector<Figure>> calls;
        std::uint64_t active_at_ns = 0;
    };
    struct Histogram {
        std::vector<double> counts;  // one for each bound, and one for the rest
        double sum_ns = 0;
        std::uint64_t active_at_ns = 0;
    };
    // Its bounds are powers of two up to 17 s, which are edges of the kernel's buckets too.
    struct Histograms {
        std::string_view help;
        unsigned first_power;
        unsigned step;
        std::map<std::string, Histogram> series = {};  // by their labels

        [[nodiscard]] std::size_t bounds() const;
        [[nodiscard]] std::uint64_t bound_ns(std::size_t index) const {
            return std::uint64_t{1} << (first_power + step * index);
        }
        Histogram& add(const std::string& labels, const Tally& times);
    };
    struct Family {
        const char* type;
        std::string_view help;
        std::map<std::string, double> values;  // by their labels
        std::map<std::string, std::uint64_t> active_at_ns = {};
        bool is_of_last_interval = false;  // a gauge whose series come and go with a table's rows
    };

    [[nodiscard]] std::string name_of(const ProcessRow& process) const;
    void add_process(const ProcessRow& process);
    void add_histograms(const Table& table);
    void add_table(const Table& table);
    void drop_idle_series();
    [[nodiscard]] bool names_one_past_the_cap(const Table& table, std::size_t row) const;
    [[nodiscard]] bool is_full(const Family& family) const;
    void add_findings(const Interval& interval);
    void set(const char* name, const char* help, Figure value, const std::string& labels = "");
    void render_groups(std::string& text) const;
    void render_histograms(std::string& text) const;

    Options options_;
    std::map<std::string, Group> groups_;
    std::size_t series_ = 0;
    std::uint64_t elapsed_ns_ = 0;
    std::map<std::string, Histograms> histograms_;
    std::map<std::string, Family> families_;
};

}  // namespace systoll
