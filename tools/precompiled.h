// The headers that most files need. Parsing them for each file would double the build.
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
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

// Lint goes without these, and so finds a file that fails to include them.
#ifndef SYSTOLL_LINT
#include "core/recording.h"
#include "core/subject.h"
#endif
