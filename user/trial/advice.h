// Why a trial's figure differs from the prediction, and how to get a figure or a closer one.
#pragma once

#include <string>

#include "trial/result.h"

namespace systoll {

// The survey keeps threads apart. Empty if there is no figure.
std::string explanation_of(const DoseResult& result, const Interval& survey);
// Empty if there is a figure.
std::string shortage_of(const TrialResult& result);
// Something that systoll would accept and carry out. Empty if the figure is close.
std::string advice_on(const TrialResult& result);

}  // namespace systoll
