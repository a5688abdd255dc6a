// Files that a test or a benchmark makes for itself.
#pragma once

#include <string>

namespace systoll::test {

// A temporary folder that anyone may read.
class Scratch {
public:
    Scratch();
    explicit Scratch(const std::string& parent);
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] std::string path(const std::string& name) const { return path_ + "/" + name; }
    [[nodiscard]] std::string read(const std::string& name) const;

private:
    std::string path_;
};

void write_file(const std::string& path, const std::string& content);

}  // namespace systoll::test
