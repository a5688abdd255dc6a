#include "run/recorder.h"

#include <filesystem>

#include "base/clock.h"
#include "base/error.h"
#include "host/facts.h"

namespace systoll {

void RecordOptions::check_beside(const std::string& output) const {
    const auto place = [](const std::string& name) {
        std::error_code no_place;  // as for a pipe in /dev/fd
        const auto found =
            std::filesystem::weakly_canonical(std::filesystem::absolute(name), no_place);
        return no_place ? std::filesystem::path(name) : found;
    };
    if (path == "-" || (!path.empty() && !output.empty() && place(path) == place(output)))
        throw Error::usage("the recording and the report cannot go to the same place",
                           "give --record a file of its own");
}

std::unique_ptr<RecordingWriter> RecordOptions::open(const Argv& command, bool by_thread) const {
    if (path.empty()) return nullptr;
    if (path == "-" && !command.empty())
        throw Error::usage("the command would write into a recording on standard output",
                           "give a file");
    // Arguments may hold secrets, so only the program is named.
    return std::make_unique<RecordingWriter>(
        path, force,
        RecordingHeader{now_ns(CLOCK_REALTIME) / kSecond, describe_host(),
                        command.empty() ? "" : command[0], by_thread});
}

}  // namespace systoll
