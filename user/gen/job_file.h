// The text of fio's job files.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace systoll {

constexpr std::size_t kLargestJobFile = 1 << 20;  // with those that it includes

// One option, or the start of a job.
struct Setting {
    enum class Kind : std::uint8_t {
        kOption,
        kSection,  // its key is the name
        kFile,     // another job file begins
        kMistake,  // its key says what is wrong with the line
        kRemark,
    };

    Kind kind = Kind::kOption;
    std::string key;
    std::optional<std::string> value = {};
    std::string place = {};  // "FILE:LINE"; empty on the command line
};

using Settings = std::vector<Setting>;

// Puts `filename` after the other options of its section, so that it gets the section's directory.
void put_filenames_last(Settings& settings);

// "-" is standard input. Throws if it cannot be read, is too large, or is not text.
Settings read_job_file(const std::string& path);

}  // namespace systoll
