#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "report/text.h"

namespace systoll {

std::string workload_text(const WorkloadResult& workload, const Interval* traced,
                          const TextLayout& layout) {
    std::string text =
        wrap(printable(fmt::format("gen {}: {}, {}.", workload.name, workload.description,
                                   plural(workload.jobs, "job"))),
             layout.width, 2);
    text +=
        wrap(fmt::format("By its own count: {}, {} a second, {} each{}.",
                         plural(workload.ops, "operation"), format_count(workload.ops_per_second),
                         format_time(workload.ns_per_op), traced != nullptr ? " while traced" : ""),
             layout.width, 2);
    if (traced == nullptr) return text;
    std::uint64_t seen = 0;
    for (const SyscallRow& row : traced->syscalls) {
        if (call_name(row.call) == workload.syscall) seen += row.costs.calls();
    }
    text += wrap(fmt::format("The tracer saw {}: {}.", plural(seen, workload.syscall + " call"),
                             seen == workload.ops ? "the counts agree" : "THE COUNTS DIFFER"),
                 layout.width, 2);
    return text + '\n' + interval_text(*traced, layout);
}

}  // namespace systoll
