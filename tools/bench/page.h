// docs/figures.md: a section for each benchmark, with the figures of its last complete run.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench.h"
#include "core/host.h"

namespace systoll::bench {

// It has nothing that names the machine.
std::string hardware_text(const Host& host, double null_call_ns);

class Page {
public:
    // Writes the page at once, so that a path that will not do throws before any benchmark runs.
    // `setting` says where and when this run's figures are measured.
    Page(const std::string& path, Benchmarks all, std::string setting);

    // Replaces that benchmark's section.
    void update(const Benchmark& benchmark, const std::vector<Result>& results) const;

private:
    // The text under each benchmark's heading, by name.
    using Sections = std::map<std::string, std::string, std::less<>>;

    [[nodiscard]] Sections read_measured() const;
    void write(const Sections& measured) const;

    std::string path_;
    Benchmarks all_;
    std::string setting_;
};

}  // namespace systoll::bench
