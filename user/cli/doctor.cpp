#include <unistd.h>

#include <memory>

#include "base/error.h"
#include "cli/command.h"
#include "cli/output.h"
#include "collect/host.h"
#include "report/json.h"
#include "report/text.h"

namespace systoll {

Command doctor_command() {
    const auto output = std::make_shared<OutputOptions>();
    return {"doctor", "Say what works here, and how to get the rest", output->options(),
            [output](const Argv&) {
                Output out(output->path, STDOUT_FILENO);
                const std::vector<Check> checks = examine_host();
                out.write(output->json ? checks_json(checks) : checks_text(checks, out.width()));
                return can_trace(checks) ? kExitSuccess : kExitFailure;
            }};
}

}  // namespace systoll
