// A Sample's uses, as a recording lists them.
#pragma once

#include <vector>

#include "store/schema.h"

namespace systoll {

std::vector<UseRecord> use_records_of(const Sample& sample);
// Throws at one that makes no sense.
void restore_uses(std::vector<UseRecord> records, Sample& into);

}  // namespace systoll
