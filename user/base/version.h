#pragma once

namespace systoll {

constexpr const char* kVersion = "0.2.0";

}  // namespace systoll
