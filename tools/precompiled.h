// The system headers that most files need. Parsing them for each file would double the build.
#pragma once

#include <absl/container/inlined_vector.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>
