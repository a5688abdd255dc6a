// A history is a folder of files, each a run of entries. An entry is a label, and then JSON lines
// in a zstd frame. The label is a frame that zstd skips.
//
// The folder has `systoll.lock`, `systoll.bounds` and files called `systoll-LEVEL-PLACE.zst`. Each
// of those is a valid zstd stream of a recording's lines (store/schema.h), without line numbers.
//
// A label has 72 bytes. The first entry is the header, with `format` `systoll-history`. Each other
// is one sample, or in the `findings` files one line with `id`, `program`, `object`, `pid`, `comm`,
// `cgroup` and `names`.
//
// A label is little-endian. By offset:
// - 0, 4: 0x184D2A5B; 64.
// - 8, 15: `systoll`; the version: 3, or 2 if the second release wrote it.
// - 16, 24: Its place: the ns that had been recorded before it, and with it. A sum spans its parts'
//   places.
// - 32, 40: Its start and end, in ns since 1970.
// - 48: A finding's cost in ns.
// - 56, 60: The size of the frame that follows; how many intervals it sums.
// - 64: 0 to 4 for the levels from 1 s to 1 hour, 5 for a finding, 6 for the header.
// - 65: Why it does not follow on from the last: 0 it does, 1 restart, 2 reboot, 3 clock step, 4
//   failed write.
// - 66: 1 if it is `full`; otherwise it needs the entry before it.
// - 67: 1 if it was thinned to fit the size.
// - 68: The CRC-32 of the bytes before.
//
// `systoll.bounds` is two labels: one with the place and time at which the history should begin,
// and that of its newest sample. It may be absent.
//
// A sum of the coarsest level that is written early is `systoll-LEVEL-PLACE-END.zst`, as is a file
// whose usual name is taken. Of two samples of one level that begin at the same place, the longer
// replaces the shorter.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace systoll {

constexpr const char* kHistoryFormat = "systoll-history";
constexpr std::uint8_t kHistoryVersion = 3;
// It also marks a folder as a history.
constexpr const char* kLockName = "systoll.lock";

// Samples are kept at several levels at once. Each is the sum of those below it over one period of
// the clock, so growing coarser takes nothing but deleting a finer file.
struct Level {
    const char* name;
    std::uint64_t period_ns;  // 0 for samples as they were taken
    std::uint64_t file_ns;
    std::uint64_t kept_ns;
};

constexpr std::array kLevels{
    Level{"raw", 0, 30 * kSecond, 5 * kMinute},
    Level{"10s", 10 * kSecond, 5 * kMinute, 30 * kMinute},
    Level{"1m", kMinute, 30 * kMinute, 12 * kHour},
    Level{"5m", 5 * kMinute, 3 * kHour, 7 * kDay},
    Level{"1h", kHour, kDay, kNever},
};
constexpr std::uint8_t kFirstThinnedLevel = 2;

// What an entry holds: a Sample of one of the levels, or one of these.
constexpr std::uint8_t kFindingSeries = kLevels.size();
constexpr std::uint8_t kHeaderSeries = kFindingSeries + 1;

// Why a Sample does not follow on from the one before.
enum class Break : std::uint8_t { kNone, kRestart, kReboot, kClockStep, kWriteFailed };

// As it is on disk, little-endian.
struct Label {
    std::array<char, 15> tag{'\x5b', '\x2a', '\x4d', '\x18', 64,  0,   0,  0,
                             's',    'y',    's',    't',    'o', 'l', 'l'};
    std::uint8_t version = kHistoryVersion;
    // Its place: how much had been recorded before it, and with it. No clock step changes these.
    std::uint64_t first_ns = 0;
    std::uint64_t end_ns = 0;
    std::uint64_t from_unix_ns = 0;
    std::uint64_t to_unix_ns = 0;
    std::uint64_t cost_ns = 0;  // of a finding
    std::uint32_t packed_bytes = 0;
    std::uint32_t intervals = 1;
    std::uint8_t series = 0;
    Break cause = Break::kNone;
    std::uint8_t is_full = 1;     // or else it needs the entry before it
    std::uint8_t is_thinned = 0;  // to fit the size limit, beyond what its level does
    std::uint32_t checksum = 0;

    [[nodiscard]] std::uint64_t length_ns() const { return end_ns - first_ns; }
    [[nodiscard]] std::uint64_t interval_ns() const { return length_ns() / intervals; }
    [[nodiscard]] std::uint64_t resolution_ns() const {
        return series == 0 ? length_ns() : std::max(kLevels.at(series).period_ns, interval_ns());
    }
    // Which period of that length its middle is in.
    [[nodiscard]] std::uint64_t period(std::uint64_t period_ns) const {
        return (from_unix_ns / 2 + to_unix_ns / 2) / period_ns;
    }
    [[nodiscard]] bool is_followed_by(const Label& next) const {
        return next.cause == Break::kNone && next.first_ns == end_ns;
    }
};

std::string pack_label(Label label);
std::string pack_entry(Label label, std::string_view lines);
// Absent if it is damaged. Throws if a later release wrote it.
std::optional<Label> read_label(std::string_view bytes);
// Whether a file that begins so is systoll's, even if a kill cut it short.
bool begins_like_an_entry(std::string_view bytes);
// Throws at damage.
std::string unpack_lines(std::string_view packed);

// The long form, which has the entry's end too, is for files that may begin at the same place.
std::string file_name_for(const Label& first, bool is_long = false);
bool is_history_file_name(const std::string& name);

}  // namespace systoll
