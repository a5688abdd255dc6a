#include <filesystem>
#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/shared_options.h"
#include "run/delay_trial.h"
#include "store/saved_crossing.h"

namespace systoll {
namespace {

struct TrialCommand : DelayTrial {
    void add_doses(const std::string& text) {
        if (std::error_code absent; text != "0" && std::filesystem::exists(text, absent))
            return doses.push_back({saved_crossing_ns(text)});
        for (const std::string& word : split(text, ",+")) {
            if (trim(word).find_first_of("0123456789.") != 0)
                throw Error::usage("'" + text + "' is neither a delay nor a file",
                                   "write 200ns or 200ns,1us, or name a saved calibration");
            doses.push_back({real(parse_time_ns(word)), true});
        }
    }

    Options options() {
        return Options{
                   {"--add", "TIME[,TIME]|FILE",
                    "Delay each call by this, up to 20us; or as on the host of a saved calibration",
                    [this](const std::string& text) { add_doses(text); }},
                   {"--progress", "WHAT",
                    "Count bytes, calls, bytes:OBJECT, calls:OBJECT, ring, or a syscall",
                    [this](const std::string& text) { progress = ProgressChoice::parse(text); }},
                   time_option("-d,--duration", "Take turns for this long, up to 10m (10s)",
                               duration_ns, kMillisecond),
                   time_option("--turn", "The length of each turn (25ms)", turn_ns,
                               5 * kMillisecond),
                   percent_option("--max-loss",
                                  "Stop once the delay costs this much of all progress (33%)",
                                  most_loss_pct, 1),
               } +
               target_options_of(session) +
               Options{as_root_option(session.as_root),
                       flag("--html", "Write one self-contained page", html)} +
               options_of(output);
    }
};

}  // namespace

Command trial_command() {
    const auto trial = std::make_shared<TrialCommand>();
    return {"trial",
            "Slow a program's calls in turns, to measure what a dearer crossing would cost it",
            trial->options(), [trial](const Argv& command) { return trial->run(command); }, true};
}

}  // namespace systoll
