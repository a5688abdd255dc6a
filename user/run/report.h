// `systoll report`.
#pragma once

#include "run/playback.h"

namespace systoll {

struct Report {
    std::vector<std::string> files;
    Playback playback;
    ReportOptions report;
    bool html = false;

    // Returns the exit status.
    int run();

private:
    void write_html() const;
};

}  // namespace systoll
