#include <unistd.h>

#include <memory>

#include "base/error.h"
#include "cli/command.h"
#include "cli/output.h"
#include "collect/host.h"
#include "report/json.h"
#include "report/text.h"

namespace systoll {

Command calibrate_command() {
    const auto output = std::make_shared<OutputOptions>();
    return {"calibrate", "Measure what one crossing costs here", output->options(),
            [output](const Argv&) {
                Output out(output->path, STDOUT_FILENO);
                const Host host = describe_host();
                const HostCosts costs = measure_host();
                out.write(output->json ? calibration_json(host, costs)
                                       : calibration_text(host, costs, out.width()));
                return kExitSuccess;
            }};
}

}  // namespace systoll
