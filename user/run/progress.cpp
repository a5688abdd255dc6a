#include "run/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "base/clock.h"
#include "base/text.h"

namespace systoll {

ProgressLine::ProgressLine() : enabled_(isatty(STDERR_FILENO) != 0) {}

void ProgressLine::show(const std::string& text) {
    if (!enabled_ || now_ns() < next_ns_) return;
    next_ns_ = now_ns() + 90 * kMillisecond;
    winsize size{};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    const std::string line = clip_front(printable(text), size.ws_col > 1 ? size.ws_col - 1 : 79);
    (void)std::fputs(('\r' + pad_right(line, shown_width_)).c_str(), stderr);
    shown_width_ = display_width(line);
}

void ProgressLine::clear() {
    if (shown_width_ > 0)
        (void)std::fputs(('\r' + std::string(shown_width_, ' ') + '\r').c_str(), stderr);
    shown_width_ = 0;
}

}  // namespace systoll
