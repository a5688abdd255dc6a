// Takes any bytes through the reader and every report, for the fuzzer and the property tests.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <string_view>

#include "compare/comparison_text.h"
#include "gen/report.h"
#include "render/html.h"
#include "render/json.h"
#include "render/text.h"
#include "store/reader.h"

namespace systoll {

inline Fd file_holding(std::string_view bytes) {
    Fd file(memfd_create("recording", MFD_CLOEXEC));
    write_all(file.get(), bytes, "a memory file");
    lseek(file.get(), 0, SEEK_SET);
    return file;
}

// Returns whether it was accepted. A refusal is an Error; anything else that escapes is a defect.
inline bool read_everything(std::string_view bytes) {
    try {
        RecordingReader reader(file_holding(bytes), "input");
        HtmlReport page;
        Sample total;
        while (const std::optional<Sample> sample = reader.next()) {
            total.extend(*sample);
            page.timeline.add(*sample, total.duration_ns, {});
        }
        page.header = reader.header();
        page.workload = reader.workload();
        page.trace = make_interval(total, {.filter = {}, .by_thread = true});
        (void)(interval_json(*page.trace) + interval_text(*page.trace, {}) +
               interval_text(*page.trace, {.full = true}) + report_html(page));
        if (page.workload) {
            const WorkloadRun run{*page.workload, std::move(page.trace)};
            (void)(workload_json(run) + workload_text(run, {}));
        }
        const Side side{"side", {summarise(page.header, total, page.workload)}};
        (void)comparison_html(compare({side, side}, 1));
        return true;
    } catch (const Error&) {
        return false;
    }
}

}  // namespace systoll
