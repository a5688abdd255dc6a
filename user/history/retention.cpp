#include "history/retention.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/calendar.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "core/tally.h"

namespace systoll {
namespace {

constexpr std::uint64_t kLeastBytes = 1 << 20;
// How much is kept as it was taken, on each side of a new finding; and the room for all of that.
constexpr std::uint64_t kAroundFinding = 20 * kSecond;
constexpr std::uint64_t kDetailBytesADay = 64 << 20;
// Files go whole, so each is a small part of what is kept.
constexpr std::uint64_t kFilesInSize = 32;
constexpr std::uint64_t kFilesInTime = 8;

// Files compete for room by class: that of their series, or this.
constexpr std::size_t kDetailClass = kFindingSeries + 1;

void weigh(StoredFile& file, const Label& finding) {
    if (file.series == 0 && file.end_ns + kAroundFinding > finding.first_ns &&
        file.first_ns < finding.end_ns + kAroundFinding)
        file.finding_ns = std::max(file.finding_ns, finding.cost_ns);
}

}  // namespace

void Keep::take(std::string_view text) {
    const std::string typed(trim(text));
    const char* remedy = "write a size like 500M or 2G, or a time like 90m, 12h or 7d";
    if (typed.find_last_not_of("0123456789.") == std::string::npos)
        throw Error::usage(fmt::format("'{}' could be a size or a time", typed), remedy);
    if (typed.find_last_of("BbKkMGgTti") != typed.size() - 1) {
        try {
            time_ns = parse_time_ns(typed);
        } catch (const Error&) {
            throw Error::usage(fmt::format("'{}' is neither a size nor a time", typed), remedy);
        }
        if (time_ns < kSecond)
            throw Error::usage(fmt::format("'{}' is too short", typed), "give at least 1s");
        return;
    }
    bytes = parse_bytes(typed);
    if (bytes < kLeastBytes)
        throw Error::usage(fmt::format("'{}' is too small", typed), "give at least 1M");
}

std::string Keep::text() const {
    std::vector<std::string> limits;
    if (time_ns != kNever) limits.push_back("the last " + length_text(time_ns));
    if (bytes != kNever) limits.push_back("at most " + format_bytes(real(bytes)));
    return join(limits, ", in ");
}

std::uint8_t Keep::top_level() const {
    std::uint8_t level = kLevels.size() - 1;
    while (kLevels.at(level).period_ns > time_ns / kFilesInTime) level--;
    return level;
}

void Retention::note_file(const StoredFile& grown) {
    const auto known =
        std::ranges::find(files_.rbegin(), files_.rend(), grown.name, &StoredFile::name);
    StoredFile& file = known != files_.rend() ? *known : files_.emplace_back(grown);
    file.end_ns = grown.end_ns;
    file.bytes = grown.bytes;
    ends_ns_.at(file.series) = std::max(ends_ns_.at(file.series), file.end_ns);
    for (const Label& finding : recent_findings_) weigh(file, finding);
}

void Retention::note_finding(const Label& finding) {
    for (StoredFile& file : files_) weigh(file, finding);
    std::erase_if(recent_findings_, [&](const Label& earlier) {
        return earlier.end_ns + kAroundFinding < finding.first_ns;
    });
    recent_findings_.push_back(finding);
}

bool Retention::is_complete(const StoredFile& file) const {
    const std::uint64_t longest_ns =
        file.series == kFindingSeries ? kHour : kLevels.at(file.series).file_ns;
    return file.end_ns - file.first_ns >= std::min(longest_ns, keep_.time_ns / kFilesInTime) ||
           file.bytes >= keep_.bytes / kFilesInSize;
}

// Whether a coarser level has all that it has.
bool Retention::is_summed(const StoredFile& file) const {
    for (std::size_t level = file.series + 1; level < kLevels.size(); level++) {
        if (ends_ns_.at(level) >= file.end_ns) return true;
    }
    return false;
}

bool Retention::is_past_its_level(const StoredFile& file) const {
    return is_summed(file) && now_ns_ - file.end_ns > kLevels.at(file.series).kept_ns;
}

std::size_t Retention::class_of(const StoredFile& file) const {
    return file.finding_ns > 0 && is_summed(file) ? kDetailClass : file.series;
}

// The oldest, but of the detail that around the least costly finding.
const StoredFile* Retention::least_wanted_in(std::size_t wanted_class) const {
    const auto rank = [](const StoredFile* file) {
        return std::pair(file->finding_ns, file->first_ns);
    };
    const StoredFile* least = nullptr;
    for (const StoredFile& file : files_) {
        if (class_of(file) == wanted_class && (least == nullptr || rank(&file) < rank(least)))
            least = &file;
    }
    return least;
}

const StoredFile* Retention::next_to_go() const {
    std::array<std::uint64_t, kDetailClass + 1> bytes{};
    std::uint64_t old_detail_bytes = 0;
    const StoredFile* oldest = nullptr;
    for (const StoredFile& file : files_) {
        if (now_ns_ - file.end_ns >= keep_.time_ns) return &file;
        if (is_past_its_level(file) && file.finding_ns == 0) return &file;
        if (is_past_its_level(file)) old_detail_bytes += file.bytes;
        bytes.at(class_of(file)) += file.bytes;
        if (oldest == nullptr || file.end_ns < oldest->end_ns) oldest = &file;
    }
    if (keep_.bytes == kNever &&
        old_detail_bytes > kDetailBytesADay * std::max<std::uint64_t>(1, keep_.time_ns / kDay))
        return least_wanted_in(kDetailClass);
    if (std::reduce(bytes.begin(), bytes.end()) <= keep_.bytes) return nullptr;
    // The largest class gives way. If that would leave a hole, the history gets shorter instead.
    const StoredFile* least = least_wanted_in(std::ranges::max_element(bytes) - bytes.begin());
    if (is_summed(*least) || least->series == kFindingSeries) return least;
    return oldest->end_ns < now_ns_ ? oldest : nullptr;
}

std::vector<std::string> Retention::expire(std::uint64_t now_ns) {
    now_ns_ = now_ns;
    std::vector<std::string> names;
    while (const StoredFile* file = next_to_go()) {
        names.push_back(file->name);
        files_.erase(files_.begin() + (file - files_.data()));
    }
    return names;
}

}  // namespace systoll
