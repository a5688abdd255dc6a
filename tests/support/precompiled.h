// The headers that take most of a test's compile time.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "../../tools/precompiled.h"
