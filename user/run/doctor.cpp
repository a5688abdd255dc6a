#include "run/doctor.h"

#include <unistd.h>

#include "base/error.h"
#include "doctor/doctor.h"
#include "host/facts.h"

namespace systoll {

int run_calibrate(const OutputOptions& output) {
    Output out(output.path, STDOUT_FILENO);
    const Host host = describe_host();
    const HostCosts costs = measure_host();
    out.write(output.json ? calibration_json(host, costs)
                          : calibration_text(host, costs, out.width()));
    return kExitSuccess;
}

int run_doctor(const OutputOptions& output) {
    Output out(output.path, STDOUT_FILENO);
    const std::vector<Check> checks = examine_host();
    out.write(output.json ? checks_json(checks) : checks_text(checks, out.width()));
    return can_trace(checks) ? kExitSuccess : kExitFailure;
}

}  // namespace systoll
