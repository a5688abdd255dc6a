// One line on stderr that says how things are going. It appears only on a terminal.
#pragma once

#include <cstdint>
#include <string>

namespace systoll {

class ProgressLine {
public:
    ProgressLine();
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine() { clear(); }

    // Updates that come too fast to read are skipped.
    void show(const std::string& text);
    void clear();

private:
    bool enabled_;
    std::size_t shown_width_ = 0;
    std::uint64_t next_ns_ = 0;
};

}  // namespace systoll
