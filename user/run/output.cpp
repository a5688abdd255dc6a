#include "run/output.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "store/reader.h"

namespace systoll {
namespace {

void protect_recording(const std::string& output) {
    std::error_code absent;
    if (output == "-" || !std::filesystem::is_regular_file(output, absent)) return;
    try {
        const RecordingReader reader(output);
    } catch (const Error&) {
        return;
    }
    throw Error(output + " is a recording, and the report would replace it",
                "give -o another file");
}

}  // namespace

void choose_html_output(OutputOptions& output, std::vector<std::string>& operands) {
    if (output.json) throw Error::usage("--html cannot go with --json");
    const auto page = std::ranges::find_if(
        operands, [](const std::string& word) { return word.ends_with(".html"); });
    if (output.path.empty() && page != operands.end()) {
        output.path = *page;
        operands.erase(page);
    }
    if (output.path.empty() && isatty(STDOUT_FILENO) != 0)
        throw Error::usage("HTML is not for a terminal", "add -o NAME.html");
}

Output::Output(const std::string& path, int default_fd) : fd_(default_fd), name_("the output") {
    if (path == "-") fd_ = STDOUT_FILENO;
    if (path.empty() || path == "-") return;
    protect_recording(path);
    file_ = Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666));
    if (!file_) {
        const int code = errno;
        throw Error::system("cannot write to " + path, code,
                            "give -o a file in a folder that you may write");
    }
    fd_ = file_.get();
    name_ = path;
}

bool Output::write(std::string_view text) {
    // Pipes and devices cannot be truncated, and say so with EINVAL.
    if (!std::exchange(written_, true) && file_ && ftruncate(fd_, 0) != 0 && errno != EINVAL) {
        throw Error::system("cannot empty the output file");
    }
    try {
        write_all(fd_, text, name_);
    } catch (const Error& error) {
        if (error.code() == EPIPE) return false;
        throw;
    }
    return true;
}

std::size_t Output::width() const {
    constexpr std::size_t kNarrowest = 80;
    winsize size{};
    return ioctl(fd_, TIOCGWINSZ, &size) == 0 ? std::max<std::size_t>(size.ws_col, kNarrowest)
                                              : kNarrowest;
}

}  // namespace systoll
