#include "serve/textfile.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "base/error.h"
#include "base/fd.h"
#include "host/untrusted_file.h"

namespace systoll {

Textfile::Textfile(std::string path) : path_(std::move(path)) {
    constexpr std::string_view kStart = "# HELP systoll_";
    if (!path_.ends_with(".prom"))
        notify("warning: node_exporter will ignore " + path_ + "; give a name that ends in .prom");
    struct stat about{};
    if (stat(path_.c_str(), &about) != 0 || (S_ISREG(about.st_mode) && about.st_size == 0)) return;
    std::string start(kStart.size(), '\0');
    const Fd file = open_regular(path_, true);
    if (read(file.get(), start.data(), start.size()) < 0 || start != kStart)
        throw Error(path_ + " exists, and does not hold systoll's metrics",
                    "give --textfile a new file, such as FOLDER/systoll.prom");
}

void Textfile::replace(const std::string& text) const {
    std::string draft = path_ + ".XXXXXX";
    const Fd file(mkostemp(draft.data(), O_CLOEXEC));
    if (!file) {
        const int code = errno;
        throw Error::system("cannot write beside " + path_, code,
                            "give --textfile a file in a folder that systoll may write");
    }
    try {
        write_all(file.get(), text, draft);
        if (fchmod(file.get(), 0644) != 0 || std::rename(draft.c_str(), path_.c_str()) != 0)
            throw Error::system("cannot replace " + path_);
    } catch (const Error&) {
        unlink(draft.c_str());
        throw;
    }
}

void Textfile::update(const std::string& text) {
    try {
        replace(text);
        failing_ = false;
    } catch (const Error& error) {
        if (!std::exchange(failing_, true)) notify("warning: " + error.with_remedy());
    }
}

}  // namespace systoll
