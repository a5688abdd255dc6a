// `systoll gen io`.
#pragma once

#include "gen/job_file.h"
#include "run/gen_runner.h"

namespace systoll {

struct GenIo {
    GenOptions gen;
    Settings settings;  // from the command line, in its order
    std::vector<std::string> files;
    std::vector<std::string> sections;
    bool keep = false;
    bool destroy_data = false;
    bool read_only = false;
    bool parse_only = false;

    // Returns the exit status.
    int run();
};

}  // namespace systoll
