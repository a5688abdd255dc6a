// Saves a trace, for any command that can.
#pragma once

#include <memory>
#include <string>

#include "run/argv.h"
#include "store/writer.h"

namespace systoll {

struct RecordOptions {
    std::string path;
    bool force = false;

    // Throws if a report to `output` would get into the recording.
    void check_beside(const std::string& output) const;
    // None if no file was named.
    [[nodiscard]] std::unique_ptr<RecordingWriter> open(const Argv& command, bool by_thread) const;
};

}  // namespace systoll
