#include "history/retention.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <ranges>
#include <tuple>
#include <utility>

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
// So is each entry. The floor leaves room for a host's totals.
constexpr std::uint64_t kEntriesInSize = 64;
constexpr std::uint64_t kLeastEntryBytes = 32 << 10;
constexpr std::uint64_t kMostEntryBytes = 8 << 20;
// Room is kept free for a sample, the four sums that it may close, headers and findings, and the
// early sums that are written before their parts can go.
constexpr std::uint64_t kSpareEntries = 8;
// When sums alone fill the folder, this part of it is cleared, so that there is detail again.
constexpr std::uint64_t kClearedPart = 8;

// Detail competes for room by class: that of its series, or this.
constexpr std::size_t kNearFindingClass = kFindingSeries + 1;

bool holds_samples(const StoredFile& file) {
    return file.series < kLevels.size();
}

bool spans(const StoredFile& outer, const StoredFile& inner) {
    return outer.first_ns <= inner.first_ns && inner.end_ns <= outer.end_ns;
}

// The least is the first to go: the oldest, but that around the least costly finding before others.
auto worth_of(const StoredFile& file) {
    return std::tuple(!file.is_summed, file.finding_ns, file.first_ns);
}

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
    // Under a size, a burst needs sums to give way to.
    return std::max<std::uint8_t>(level, bytes != kNever ? 1 : 0);
}

std::uint64_t Keep::entry_bytes() const {
    return std::clamp(bytes / kEntriesInSize, kLeastEntryBytes, kMostEntryBytes);
}

void Retention::note_file(const StoredFile& grown) {
    const auto known =
        std::ranges::find(files_.rbegin(), files_.rend(), grown.name, &StoredFile::name);
    StoredFile& file = known != files_.rend() ? *known : files_.emplace_back(grown);
    file.end_ns = grown.end_ns;
    file.bytes = grown.bytes;
    file.is_summed = file.is_replaced = false;
    for (StoredFile& other : files_) {
        if (&other == &file || other.series != file.series || !holds_samples(file)) continue;
        if (spans(file, other)) {
            other.is_replaced = true;
        } else if (spans(other, file)) {
            file.is_replaced = true;
        }
    }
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

const StoredFile* Retention::oldest() const {
    auto samples = files_ | std::views::filter(holds_samples);
    const auto found = std::ranges::min_element(samples, {}, &StoredFile::first_ns);
    return found != samples.end() ? &*found : nullptr;
}

// Having later sums is not enough, since the file with its own may be missing or damaged.
bool Retention::has_sums_for(const StoredFile& file) const {
    const auto is_behind = [&](std::uint64_t end_ns) { return end_ns < file.end_ns; };
    if (!holds_samples(file) ||
        std::all_of(&ends_ns_.at(file.series + 1), &ends_ns_.at(kLevels.size()), is_behind))
        return false;
    for (std::uint64_t place_ns = file.first_ns; place_ns < file.end_ns;) {
        const auto sums = std::ranges::find_if(files_, [&](const StoredFile& other) {
            return holds_samples(other) && other.series > file.series &&
                   other.first_ns <= place_ns && place_ns < other.end_ns;
        });
        if (sums == files_.end()) return false;
        place_ns = sums->end_ns;
    }
    return true;
}

std::uint64_t Retention::bytes() const {
    return std::transform_reduce(files_.begin(), files_.end(), std::uint64_t{0}, std::plus{},
                                 std::mem_fn(&StoredFile::bytes));
}

// Of the largest class. Detail is whatever can go, now or once summed, with no span lost.
const StoredFile* Retention::least_wanted_detail(const PendingSums& pending) const {
    struct Class {
        std::uint64_t bytes = 0;
        const StoredFile* least = nullptr;
    };
    std::array<Class, kNearFindingClass + 1> classes{};
    for (const StoredFile& file : files_) {
        if (holds_samples(file) && !file.is_summed && file.end_ns <= pending.at(file.series))
            continue;
        Class& its =
            classes.at(file.is_summed && file.finding_ns > 0 ? kNearFindingClass : file.series);
        its.bytes += file.bytes;
        if (its.least == nullptr || worth_of(file) < worth_of(*its.least)) its.least = &file;
    }
    return std::ranges::max(classes, {}, &Class::bytes).least;
}

void Retention::expire_by_age(std::uint64_t now_ns, Verdict& verdict) {
    const auto is_past_its_level = [&](const StoredFile& file) {
        return file.is_summed && now_ns - file.end_ns > kLevels.at(file.series).kept_ns;
    };
    std::erase_if(files_, [&](const StoredFile& file) {
        const bool goes = file.is_replaced || now_ns - file.end_ns >= keep_.time_ns ||
                          (is_past_its_level(file) && file.finding_ns == 0);
        if (goes) verdict.names.push_back(file.name);
        return goes;
    });
    if (keep_.bytes != kNever) return;
    const std::uint64_t room = kDetailBytesADay * std::max<std::uint64_t>(1, keep_.time_ns / kDay);
    for (;;) {
        auto near_findings = files_ | std::views::filter(is_past_its_level);
        std::uint64_t taken = 0;
        for (const StoredFile& file : near_findings) taken += file.bytes;
        if (taken <= room) return;
        forget(*std::ranges::min_element(near_findings, {}, worth_of), verdict);
    }
}

void Retention::expire_by_size(const PendingSums& pending, Verdict& verdict) {
    std::uint64_t room = keep_.bytes - kSpareEntries * keep_.entry_bytes();
    while (bytes() > room) {
        const StoredFile* detail = least_wanted_detail(pending);
        if (detail == nullptr) {
            if (!std::exchange(verdict.drops_past, true)) room -= keep_.bytes / kClearedPart;
            forget(*std::ranges::min_element(files_, {}, &StoredFile::end_ns), verdict);
        } else if (detail->is_summed || !holds_samples(*detail)) {
            forget(*detail, verdict);
        } else {
            verdict.sum_early = detail->series;
            return;
        }
    }
}

void Retention::forget(const StoredFile& file, Verdict& verdict) {
    verdict.names.push_back(file.name);
    files_.erase(files_.begin() + (&file - files_.data()));
}

Retention::Verdict Retention::expire(std::uint64_t now_ns, const PendingSums& pending) {
    for (StoredFile& file : files_) file.is_summed = file.is_summed || has_sums_for(file);
    Verdict verdict;
    expire_by_age(now_ns, verdict);
    expire_by_size(pending, verdict);
    return verdict;
}

}  // namespace systoll
