#include "history/label.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <zlib.h>
#include <zstd.h>

#include <bit>
#include <cstddef>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "store/lines.h"
#include "store/schema.h"

namespace systoll {
namespace {

static_assert(sizeof(Label) == 72 && std::endian::native == std::endian::little);

constexpr int kCompressionLevel = 1;
constexpr std::uint64_t kLatestNs = INT64_MAX;

std::uint32_t checksum_of(const Label& label) {
    return crc32(0, reinterpret_cast<const Bytef*>(&label), offsetof(Label, checksum));
}

bool makes_sense(const Label& label) {
    return label.series <= kHeaderSeries && label.cause <= Break::kWriteFailed &&
           label.intervals > 0 && label.first_ns < label.end_ns && label.end_ns < kLatestNs &&
           label.from_unix_ns <= label.to_unix_ns && label.to_unix_ns < kLatestNs &&
           label.packed_bytes <= kLargestSample;
}

}  // namespace

std::string pack_label(Label label) {
    label.checksum = checksum_of(label);
    return {reinterpret_cast<const char*>(&label), sizeof(label)};
}

std::string pack_entry(Label label, std::string_view lines) {
    thread_local const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> zstd(
        ZSTD_createCCtx(), ZSTD_freeCCtx);
    ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_compressionLevel, kCompressionLevel);
    ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_checksumFlag, 1);
    std::string entry(sizeof(label) + ZSTD_compressBound(lines.size()), '\0');
    const std::size_t packed =
        ZSTD_compress2(zstd.get(), &entry[sizeof(label)], entry.size() - sizeof(label),
                       lines.data(), lines.size());
    if (ZSTD_isError(packed) != 0) throw std::bad_alloc();
    entry.resize(sizeof(label) + packed);
    label.packed_bytes = static_cast<std::uint32_t>(packed);
    entry.replace(0, sizeof(label), pack_label(label));
    return entry;
}

bool begins_like_an_entry(std::string_view bytes) {
    const auto tag = Label().tag;
    return std::string_view(tag.data(), tag.size()).starts_with(bytes.substr(0, tag.size()));
}

std::optional<Label> read_label(std::string_view bytes) {
    Label label;
    if (bytes.size() < sizeof(label) || !begins_like_an_entry(bytes)) return std::nullopt;
    std::memcpy(&label, bytes.data(), sizeof(label));
    if (label.checksum != checksum_of(label)) return std::nullopt;
    if (label.version > kHistoryVersion)
        throw Error(
            fmt::format("the history is in format {}, and this systoll reads up to format {}",
                        label.version, kHistoryVersion),
            "use a newer systoll");
    return makes_sense(label) ? std::optional(label) : std::nullopt;
}

std::string unpack_lines(std::string_view packed) {
    const std::uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
    if (size > kLargestSample) throw Error("it is corrupt, or larger than 256 MiB");
    std::string lines(size, '\0');
    if (ZSTD_decompress(lines.data(), lines.size(), packed.data(), packed.size()) != size)
        throw Error("its compressed data is corrupt");
    return lines;
}

std::string file_name_for(const Label& first, bool is_long) {
    return fmt::format("systoll-{}-{:019}{}.zst",
                       first.series == kFindingSeries ? "findings" : kLevels.at(first.series).name,
                       first.first_ns, is_long ? fmt::format("-{:019}", first.end_ns) : "");
}

bool is_history_file_name(const std::string& name) {
    constexpr std::size_t kDigits = 19;
    std::string pattern = "systoll-*-";
    for (std::size_t i = 0; i < kDigits; i++) pattern += "[0-9]";
    return fnmatch((pattern + ".zst").c_str(), name.c_str(), 0) == 0;
}

}  // namespace systoll
