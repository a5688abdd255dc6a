// The parts of the screen that are not a table.
#pragma once

#include "core/host.h"
#include "top/alarm.h"
#include "top/feed.h"
#include "top/listing.h"
#include "top/screen.h"

namespace systoll {

// The host and the tracer. There is no frame until the first interval has passed.
Screen header_lines(const Host& host, const Frame* frame, const std::string& state,
                    const Canvas& canvas);
// The finding, whole if `room` lines allow it; or else the start of the summary.
Screen finding_lines(const Frame* frame, const Alarm& alarm, std::size_t room,
                     const Canvas& canvas);
// One syscall of one task: its histogram, errors and sizes.
Screen detail_lines(const Costs& costs, const Canvas& canvas, std::size_t room);
// The keys, and the listing's columns.
Screen help_lines(const Listing& listing, const Frame* frame, const Canvas& canvas);

}  // namespace systoll
