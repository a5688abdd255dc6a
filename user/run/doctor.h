// `systoll calibrate` and `systoll doctor`. Each returns the exit status.
#pragma once

#include "run/output.h"

namespace systoll {

int run_calibrate(const OutputOptions& output);
int run_doctor(const OutputOptions& output);

}  // namespace systoll
