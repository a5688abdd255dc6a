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

private:
    std::string path_;
};

}  // namespace systoll
