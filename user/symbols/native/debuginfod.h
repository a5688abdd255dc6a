// Names for stripped functions, from the servers in DEBUGINFOD_URLS.
#pragma once

#include "core/profile.h"

namespace systoll {

// The same stack if there is nothing to add. Unless it `waits`, files are fetched in the
// background, and serve a later call.
StackRef with_fetched_names(const StackRef& stack, Call call, bool waits);

}  // namespace systoll
