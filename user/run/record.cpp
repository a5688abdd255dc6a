#include "run/record.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "run/recorder.h"
#include "run/session.h"

namespace systoll {

int Record::run(const Argv& command) const {
    if (!history.folder.empty() || history.keep.is_limited()) return keep_history(command);
    if (file.path.empty())
        throw Error::usage("record needs a file", "add -o FILE, or --history FOLDER");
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
        notify(fmt::format("recorded {} in {} ({})", plural(writer->samples(), "sample"), file.path,
                           format_bytes(real(writer->bytes()))));
    return status;
}

int Record::keep_history(const Argv& command) const {
    if (!file.path.empty() && !history.folder.empty())
        throw Error::usage("-o cannot go with --history", "give one of them");
    SessionOptions options = session;
    if (!has_budget) options.targets.budget_pct = 1;
    options.targets.awaits_named = true;
    Session trace(options, command);
    HistoryRecorder recorder(history, by_thread, session.quiet);
    const auto save = [&](const Sample& sample) {
        recorder.add(sample);
        return true;
    };
    const int status = trace.run(by_thread, {save});
    return status == kExitSuccess && !recorder.has_written() ? kExitFailure : status;
}

}  // namespace systoll
