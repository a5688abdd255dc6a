#include "store/lines.h"

#include "base/gzip.h"

#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "store/schema.h"

namespace systoll {
namespace {

constexpr std::size_t kChunk = std::size_t{1} << 16;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

}  // namespace

Lines::Lines(Fd file) : file_(std::move(file)) {
    read_more();
    if (!input_.starts_with('\x1f')) {
        text_ = input_;
        return;
    }
    auto stream = std::make_unique<z_stream>();
    if (inflateInit2(stream.get(), kGzipWindow) != Z_OK) throw std::bad_alloc();
    stream_ = std::move(stream);
    stream_->next_in = reinterpret_cast<Bytef*>(input_.data());
    stream_->avail_in = input_.size();
}

Lines::~Lines() {
    if (stream_) inflateEnd(stream_.get());
}

std::optional<std::string_view> Lines::next() {
    std::size_t blank_bytes = 0;
    for (std::size_t searched = 0;;) {
        std::size_t end = text_.find('\n', start_ + searched);
        searched = std::min(end, text_.size()) - start_;
        if (searched + blank_bytes > kLongestLine) throw OverLimit("a line is longer than 8 MiB");
        if (end == std::string::npos) {
            text_.erase(0, std::exchange(start_, 0));
            if (fill()) continue;
            if (text_.empty()) return std::nullopt;
            text_ += '\n';
            end = text_.size() - 1;
        }
        std::string_view line = std::string_view(text_).substr(start_, end - start_);
        start_ = end + 1;
        number_++;
        if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
        if (const std::string_view trimmed = trim(line); !trimmed.empty()) {
            indent_ = trimmed.data() - line.data();
            return trimmed;
        }
        blank_bytes += std::exchange(searched, 0) + 1;
    }
}

bool Lines::read_more() {
    input_.resize(kChunk);
    const ssize_t got = TEMP_FAILURE_RETRY(read(file_.get(), input_.data(), input_.size()));
    if (got < 0) throw Error::system("it cannot be read");
    input_.resize(got);
    return got > 0;
}

bool Lines::fill() {
    if (stream_) return inflate_more();
    if (!read_more()) return false;
    text_ += input_;
    return true;
}

// A call to inflate stops at the end of a member. So a checksum that fails takes that member's last
// line with it, and nothing before.
bool Lines::inflate_more() {
    if (stream_->avail_in == 0) {
        read_more();
        stream_->next_in = reinterpret_cast<Bytef*>(input_.data());
        stream_->avail_in = input_.size();
    }
    if (stream_->avail_in == 0 && !within_member_) return false;
    const std::size_t before = text_.size();
    text_.resize(before + kChunk);
    stream_->next_out = reinterpret_cast<Bytef*>(&text_[before]);
    stream_->avail_out = kChunk;
    const int result = inflate(stream_.get(), Z_NO_FLUSH);
    text_.resize(text_.size() - stream_->avail_out);
    if (result == Z_BUF_ERROR) throw Error("it is cut short");
    if (result != Z_OK && result != Z_STREAM_END) throw Error("its compressed data is corrupt");
    within_member_ = result == Z_OK;
    if (!within_member_) inflateReset(stream_.get());
    return true;
}

}  // namespace systoll
