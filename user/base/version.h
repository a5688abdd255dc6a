#pragma once

namespace systoll {

constexpr const char* kVersion = "0.1.0";

}  // namespace systoll
