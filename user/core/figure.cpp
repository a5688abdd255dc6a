#include "core/figure.h"

#include <algorithm>
#include <cmath>

#include "base/units.h"

namespace systoll {

Figure whole(Figure figure) {
    return figure ? Figure(std::round(*figure)) : std::nullopt;
}

std::string format_figure(Figure figure, Unit unit) {
    using enum Unit;
    if (!figure) return "-";
    switch (unit) {
        case kBytes:
        case kCachedBytes:
            return format_bytes(*figure);
        case kTime:
            return format_time(*figure);
        case kError:
            if (*figure > 9999) return ">9999%";
            return format_percent(*figure > 0 ? std::max(*figure, 0.1) : 0);
        case kPercent:
            return format_percent(*figure);
        case kCount:
        case kRate:
            break;
    }
    return format_count(*figure);
}

std::string time_text(Figure ns) {
    return format_figure(ns, Unit::kTime);
}

std::string percent_text(Figure percent) {
    return format_figure(percent, Unit::kPercent);
}

}  // namespace systoll
