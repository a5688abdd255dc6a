#include "run/serve.h"

#include <memory>

#include "cli/shared_options.h"

namespace systoll {
namespace {

struct ServeCommand : Serve {
    Options options() {
        return Options{
                   text_option("--listen", "ADDR:PORT",
                               std::string("Serve /metrics there (") + kDefaultAddress + ')',
                               address),
                   text_option("--textfile", "FILE",
                               "Write them for node_exporter; serve only if --listen is given",
                               textfile_path),
                   choice_option("--by", "What series are labelled with (comm)", metrics.by,
                                 {"comm", "cgroup", "container", "pod", "unit"}),
                   count_option("--max-series",
                                "Pairs of a name and a syscall; the rest are \"other\" (2000)",
                                metrics.most_series, 1, 100'000),
               } +
               options_of(history) + options_of(session);
    }
};

}  // namespace

Command serve_command() {
    const auto serve = std::make_shared<ServeCommand>();
    return {"serve", "Trace, and serve Prometheus metrics", serve->options(),
            [serve](const Argv& command) { return serve->run(command); }, true};
}

}  // namespace systoll
