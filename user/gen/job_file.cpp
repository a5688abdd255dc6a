#include "gen/job_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"

namespace systoll {
namespace {

using enum Setting::Kind;

constexpr std::size_t kLongestLine = 8192;
constexpr int kDeepestInclude = 8;
constexpr std::size_t kIncludeBytes = 1024;  // that each counts for at least
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::string with_keywords(std::string text) {
    const auto memory_mb =
        static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * host_page_bytes() >> 20;
    for (const auto& [word, number] :
         std::initializer_list<std::pair<std::string_view, std::uint64_t>>{
             {"$pagesize", host_page_bytes()},
             {"$mb_memory", memory_mb},
             {"$ncpus", sysconf(_SC_NPROCESSORS_ONLN)}}) {
        for (std::size_t at = 0; (at = text.find(word, at)) != std::string::npos;)
            text.replace(at, word.size(), std::to_string(number));
    }
    return text;
}

class JobFileReader {
public:
    // NOLINTNEXTLINE(misc-no-recursion): at most kDeepestInclude deep
    void read(const std::string& path, int depth) {
        const std::string text = text_of(path);
        std::string_view rest = text;
        if (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
        for (std::size_t number = 1; !rest.empty(); number++) {
            const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
            rest.remove_prefix(line.size());
            rest.remove_prefix(rest.starts_with("\r\n") ? 2
                                                        : std::min<std::size_t>(1, rest.size()));
            const std::string_view content = trim(line.substr(0, line.find_first_of("#;")));
            if (content.empty()) continue;
            place_ = fmt::format("{}:{}", last_part(path), number);
            if (content.starts_with("include") && content.find_first_of(" \t") == 7) {
                include(std::string(trim(content.substr(7))), path, depth);
            } else {
                take(content, depth);
            }
        }
    }

    Settings settings;

private:
    std::string text_of(const std::string& path) {
        const Fd file(path == "-" ? dup(STDIN_FILENO)
                                  : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
        std::string text;
        ssize_t got = file ? 1 : -1;
        for (std::array<char, 16384> chunk{}; got > 0 && text.size() <= room_;) {
            got = ::read(file.get(), chunk.data(), chunk.size());
            text.append(chunk.data(), std::max<ssize_t>(0, got));
        }
        if (const int code = errno; got < 0)
            throw Error::system("cannot read the job file " + path, code,
                                "name a job file, or give options");
        if (text.size() > room_ || room_ < kIncludeBytes)
            throw Error::usage(path + " takes the job file past 1 MiB",
                               "check that it is a job file");
        room_ -= std::max(text.size(), kIncludeBytes);
        if (text.find('\0') != std::string::npos)
            throw Error::usage(path + " has NUL bytes, as UTF-16 and binary files do",
                               "save it as UTF-8 text");
        return text;
    }

    void add(Setting::Kind kind, std::string key, std::optional<std::string> value = {}) {
        settings.push_back({kind, std::move(key), std::move(value), place_});
    }

    // NOLINTNEXTLINE(misc-no-recursion): at most kDeepestInclude deep
    void include(std::string path, const std::string& includer, int depth) {
        if (depth == kDeepestInclude) return add(kMistake, "includes are nested too deep");
        if (access(path.c_str(), F_OK) != 0)
            path = std::filesystem::path(includer).parent_path() / path;
        if (std::error_code absent; !std::filesystem::is_regular_file(path, absent))
            return add(kMistake, "there is no file " + path + " to include");
        read(path, depth + 1);
    }

    void take(std::string_view content, int depth) {
        if (content.starts_with('[')) {
            in_section_ = true;
            const std::string_view name = trim(content.substr(1, content.size() - 2));
            if (!content.ends_with(']') || name.empty())
                return add(kMistake, "a section is written [name]");
            return depth > 0 ? add(kMistake, "an included file cannot begin a section")
                             : add(kSection, std::string(name));
        }
        if (!std::exchange(in_section_, true))
            add(kMistake, "an option needs a [section] above it");
        const std::string line = with_variables(content);
        if (line.size() > kLongestLine) return add(kMistake, "the line is longer than 8 KiB");
        if (trim(line).empty()) return;
        const std::size_t equals = line.find('=');
        const std::string key = lowercase(trim(line.substr(0, equals)));
        if (equals == std::string::npos) return add(kOption, key);
        add(kOption, key, with_keywords(std::string(trim(line.substr(equals + 1)))));
    }

    std::string with_variables(std::string_view text) {
        std::string line;
        while (line.size() <= kLongestLine) {
            const std::size_t start = text.find("${");
            const std::size_t end = text.find('}', start);
            if (end == std::string::npos) break;
            const std::string name(text.substr(start + 2, end - start - 2));
            const char* value = secure_getenv(name.c_str());
            if (value == nullptr)
                add(kRemark, fmt::format("${{{}}} is not set, and so is empty", name));
            line.append(text.substr(0, start)).append(value != nullptr ? value : "");
            text.remove_prefix(end + 1);
        }
        return line.append(text);
    }

    std::size_t room_ = kLargestJobFile;
    std::string place_;
    bool in_section_ = false;
};

}  // namespace

void put_filenames_last(Settings& settings) {
    Settings filenames;
    const auto end_section = [&] {
        std::ranges::move(std::exchange(filenames, {}), std::back_inserter(settings));
    };
    for (Setting& setting : std::exchange(settings, {})) {
        if (setting.kind == kSection) end_section();
        const bool is_filename = setting.kind == kOption && setting.key == "filename";
        (is_filename ? filenames : settings).push_back(std::move(setting));
    }
    end_section();
}

Settings read_job_file(const std::string& path) {
    JobFileReader reader;
    reader.settings.push_back({kFile, path});
    reader.read(path, 0);
    put_filenames_last(reader.settings);
    return std::move(reader.settings);
}

}  // namespace systoll
