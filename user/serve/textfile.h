// A file for node_exporter's textfile collector.
#pragma once

#include <string>

namespace systoll {

class Textfile {
public:
    // Throws if the file holds something other than systoll's metrics.
    explicit Textfile(std::string path);

    // A reader sees the old content or the new, never a part.
    void replace(const std::string& text) const;
    // The same, but a failure is only a warning, given once until a write works again.
    void update(const std::string& text);

private:
    std::string path_;
    bool failing_ = false;
};

}  // namespace systoll
