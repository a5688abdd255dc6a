// Files on a real disk, and the truth about their pages.
#pragma once

#include <cstdint>
#include <string>

#include "base/fd.h"
#include "report.h"
#include "sandbox.h"

namespace systoll::test {

constexpr std::uint64_t kPagesPerMib = 256;

// A scratch folder whose files have a page cache that can be emptied, which tmpfs's cannot.
class Disk : public Scratch {
public:
    Disk();

    // A file of holes: reading it fills the cache as data would, and nothing needs writing first.
    [[nodiscard]] std::string cold_file(const std::string& name, std::uint64_t mib) const;
};

// Brings the whole file into the cache and locks it there while the result lives. Hosts with
// proactive reclaim (DAMON) take unlocked pages at any moment, however much memory is free.
[[nodiscard]] Mapping hold_pages(const std::string& path);

// By mincore.
double resident_pages(const std::string& path);
double vmstat(const std::string& key);

Json file_of(const Json& report, const std::string& path);
// Whether the value is within `percent` of the truth.
testing::AssertionResult near(const Json& value, double truth, double percent);

}  // namespace systoll::test
