// A program's account, one level at a time: its parts, then a part's objects, then the code.
#pragma once

#include "top/listing.h"

namespace systoll {

Listing list_account(const ProgramRow& program, const Place& place);

}  // namespace systoll
