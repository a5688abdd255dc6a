// Student's t distribution.
#pragma once

namespace systoll {

// The chance that |t| exceeds that value, and the inverse.
double t_two_sided_p(double t, double freedom);
double t_critical(double two_sided_p, double freedom);

}  // namespace systoll
