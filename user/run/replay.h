#pragma once

#include <string>

#include "run/playback.h"

namespace systoll {

// Shows a recording or a history in the live view, until the user quits.
void replay(const std::string& path, const std::string& terminal_type, const View& view,
            const Playback& playback);

}  // namespace systoll
