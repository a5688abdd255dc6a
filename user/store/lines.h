// The lines of a file that may or may not be gzip-compressed, in bounded memory.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/fd.h"

struct z_stream_s;

namespace systoll {

// For zlib: the largest window, with a gzip header.

// Past one of the format's limits, which is no ordinary damage.
struct OverLimit : Error {
    using Error::Error;
};

class Lines {
public:
    explicit Lines(Fd file);
    Lines(const Lines&) = delete;
    Lines& operator=(const Lines&) = delete;
    ~Lines();

    // Skips blank lines and a BOM. Valid until the next call. Throws at damage.
    std::optional<std::string_view> next();
    [[nodiscard]] std::uint64_t number() const { return number_; }
    // How much white space was taken from its start.
    [[nodiscard]] std::size_t indent() const { return indent_; }

private:
    bool read_more();
    bool fill();
    bool inflate_more();

    Fd file_;
    std::string input_;
    std::unique_ptr<z_stream_s> stream_;  // none for plain text
    bool within_member_ = false;
    std::string text_;
    std::size_t start_ = 0;
    std::uint64_t number_ = 0;
    std::size_t indent_ = 0;
};

}  // namespace systoll
