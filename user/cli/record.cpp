#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/recorder.h"
#include "cli/session.h"

namespace systoll {
namespace {

struct Record {
    SessionOptions session;
    RecordOptions file;
    bool by_thread = false;

    Record() { session.interval_ns = kSecond; }

    Options options() {
        return file.options("-o,--output") + session.options() + session.inspection_options() +
               Options{{"-e,--syscalls", "LIST", "Apply those two only to these: read,%net,!futex",
                        [this](const std::string& list) {
                            session.targets.inspected = CallFilter(split(list, ", "));
                        }},
                       flag("--threads", "Keep each thread apart too", by_thread),
                       flag("-q,--quiet", "Print nothing but errors", session.quiet)};
    }

    [[nodiscard]] int run(const Argv& command) const {
        if (file.path.empty()) throw Error::usage("record needs a file", "add -o FILE");
        Session trace(session, command);
        const std::unique_ptr<RecordingWriter> writer = file.open(command, by_thread);
        const auto save = [&](const Sample& sample) {
            writer->write(sample);
            return true;
        };
        bool whole = false;
        const int status =
            trace.run(by_thread, {.consume = save, .ended = [&](bool well) { whole = well; }});
        if (!whole) return status;
        writer->finish({static_cast<std::uint32_t>(status), trace.was_cut_short()});
        if (!session.quiet)
            notify(fmt::format("recorded {} in {} ({})", plural(writer->samples(), "sample"),
                               file.path, format_bytes(real(writer->bytes()))));
        return status;
    }
};

}  // namespace

Command record_command() {
    const auto record = std::make_shared<Record>();
    return {"record", "Trace, and save every interval to a file", record->options(),
            [record](const Argv& command) { return record->run(command); }, true};
}

}  // namespace systoll
