#include "scratch.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"

namespace systoll::test {

Scratch::Scratch() : Scratch(std::filesystem::temp_directory_path()) {}

Scratch::Scratch(const std::string& parent) : path_(parent + "/systoll-test.XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw Error::system("cannot create " + path_);
    chmod(path_.c_str(), 0755);
}

Scratch::~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::read(const std::string& name) const {
    const std::optional<std::string> content = read_file(path(name));
    if (!content) throw Error::system("cannot read " + path(name));
    return *content;
}

void write_file(const std::string& path, const std::string& content) {
    const Fd fd(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
    if (!fd) throw Error::system("cannot open " + path);
    write_all(fd.get(), content, path);
}

}  // namespace systoll::test
