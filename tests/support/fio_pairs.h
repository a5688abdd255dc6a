// Runs job files under fio and under gen io, and expects the same of both.
#pragma once

#include <string>
#include <vector>

namespace systoll::test {

// Each is a job file with spaces between its lines; "[job]" is put before one with no section. They
// run twice in folders of their own: under strace, which gives offsets, and then under systoll.
void expect_same_as_fio(const std::vector<std::string>& jobs);

}  // namespace systoll::test
