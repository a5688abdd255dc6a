#pragma once

#include <string>

#include "core/interval.h"
#include "core/selection.h"

namespace systoll {

// Shows a recording in the live view, until the user quits.
void replay(const std::string& path, const std::string& terminal_type, const View& view,
            const Selection& selection);

}  // namespace systoll
