#include "cli/recorder.h"

#include "base/clock.h"
#include "collect/host.h"

namespace systoll {

Options RecordOptions::options(const char* names) {
    return {text_option(names, "FILE", "Save a recording, for report and compare", path),
            flag("-f,--force", "Let it replace a file", force)};
}

std::unique_ptr<RecordingWriter> RecordOptions::open(const Argv& command, bool by_thread) const {
    if (path.empty()) return nullptr;
    // Arguments may hold secrets, so only the program is named.
    return std::make_unique<RecordingWriter>(
        path, force,
        RecordingHeader{now_ns(CLOCK_REALTIME) / kSecond, describe_host(),
                        command.empty() ? "" : command[0], by_thread});
}

}  // namespace systoll
