#include "base/student.h"

#include <boost/math/distributions/students_t.hpp>

namespace systoll {
namespace {

namespace policies = boost::math::policies;

// Figures that make no sense, as from a damaged recording, give NaN and not an exception.
using Policy = policies::policy<policies::domain_error<policies::ignore_error>,
                                policies::overflow_error<policies::ignore_error>,
                                policies::evaluation_error<policies::ignore_error>,
                                policies::promote_double<false>>;
using Student = boost::math::students_t_distribution<double, Policy>;

}  // namespace

double t_two_sided_p(double t, double freedom) {
    return 2 * cdf(complement(Student(freedom), std::abs(t)));
}

double t_critical(double two_sided_p, double freedom) {
    return quantile(complement(Student(freedom), two_sided_p / 2));
}

}  // namespace systoll
