#include "run/doctor.h"

#include <memory>

#include "cli/shared_options.h"

namespace systoll {

Command calibrate_command() {
    const auto output = std::make_shared<OutputOptions>();
    return {"calibrate", "Measure what one crossing costs here", options_of(*output),
            [output](const Argv&) { return run_calibrate(*output); }};
}

Command doctor_command() {
    const auto output = std::make_shared<OutputOptions>();
    return {"doctor", "Say what works here, and how to get the rest", options_of(*output),
            [output](const Argv&) { return run_doctor(*output); }};
}

}  // namespace systoll
