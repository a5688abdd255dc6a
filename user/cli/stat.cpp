#include <unistd.h>

#include <memory>

#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/session.h"
#include "model/columns.h"
#include "report/json.h"
#include "report/text.h"

namespace systoll {
namespace {

struct Stat {
    SessionOptions session;
    OutputOptions output;
    View view;
    std::vector<std::string> syscalls;
    std::uint64_t top = TextLayout{}.top;

    Options options() {
        const auto pick = [this](const std::string& list) {
            for (const std::string& item :
                 split(list.substr(list.starts_with("trace=") ? 6 : 0), ", "))
                syscalls.push_back(item);
            view.filter = CallFilter(syscalls);
        };
        const auto sort = [this](const std::string& key) { view.sort = find_sort_key(key).name; };
        return session.options() + output.options() +
               Options{
                   flag("--threads", "Show each thread too", view.by_thread),
                   {"-e,--syscalls", "LIST", "Show only these: read,%net,!futex", pick},
                   {"--sort", "KEY", sort_key_names(), sort},
                   count_option("--top", "Rows in each text table (15); 0 for all", top, 0,
                                UINT32_MAX),
               };
    }

    [[nodiscard]] int run(const Argv& command) const {
        Session trace(session, command);
        Output out(output.path, command.empty() ? STDOUT_FILENO : STDERR_FILENO);
        const char* gap = "";
        return trace.run(view.by_thread, [&](const Sample& sample) {
            const Interval interval = make_interval(sample, view);
            if (output.json) return out.write(interval_json(interval));
            return out.write(std::exchange(gap, "\n") +
                             interval_text(interval, {out.width(), top}));
        });
    }
};

}  // namespace

Command stat_command() {
    const auto stat = std::make_shared<Stat>();
    return {"stat", "Trace, and print what each syscall and process cost", stat->options(),
            [stat](const Argv& command) { return stat->run(command); }, true};
}

}  // namespace systoll
