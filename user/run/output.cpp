#include "run/output.h"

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
    if (!std::filesystem::is_regular_file(output, absent)) return;
    try {
        const RecordingReader reader(output);
    } catch (const Error&) {
        return;
    }
    throw Error(output + " is a recording, and the report would replace it",
                "give -o another file");
}

PrivateFile open_output(const std::string& path, int default_fd) {
    if (path.empty() || path == "-") return PrivateFile(path.empty() ? default_fd : STDOUT_FILENO);
    protect_recording(path);
    return {path, true};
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

Output::Output(const std::string& path, int default_fd) : file_(open_output(path, default_fd)) {}

bool Output::write(std::string_view text) {
    try {
        file_.write(text);
    } catch (const Error& error) {
        if (error.code() == EPIPE) return false;
        throw;
    }
    return true;
}

std::size_t Output::width() const {
    constexpr std::size_t kNarrowest = 80;
    winsize size{};
    return ioctl(file_.fd(), TIOCGWINSZ, &size) == 0
               ? std::max<std::size_t>(size.ws_col, kNarrowest)
               : kNarrowest;
}

}  // namespace systoll
