// Runs job files and command lines under fio and under gen io, and expects the same of both.
#pragma once

#include <string>
#include <vector>

namespace systoll::test {

// Each is one run. Its words that begin with "--" are the command line. The others are the lines of
// job files, with "|" between files; "[job]" is put before a file with no section. They run twice,
// in folders of their own that hold a folder "sub": under strace, which gives offsets, and then
// under systoll.
void expect_same_as_fio(const std::vector<std::string>& jobs);

}  // namespace systoll::test
