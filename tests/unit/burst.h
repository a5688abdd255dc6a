// Rows that take a lot of room in a history, since their names do not compress.
#pragma once

#include <random>

#include "core/uses.h"
#include "samples.h"
#include "subjects/objects/report.h"

namespace systoll {

// Each process, in a cgroup of its own, reads one file. It takes about 1K.
inline void add_burst(Sample& sample, std::uint32_t processes, std::mt19937_64& random) {
    const auto path = [&] {
        std::array<std::uint64_t, 100> words{};
        // Eight of the letters from @ to O, or from ` to o.
        for (std::uint64_t& word : words)
            word = (random() & 0x2f2f2f2f2f2f2f2f) | 0x4040404040404040;
        return '/' + std::string(reinterpret_cast<const char*>(words.data()), sizeof(words));
    };
    for (std::uint32_t i = 0; i < processes; i++) {
        ProcessSample& process = sample.processes[{1000 + i, 1}];
        process.comm = "burst";
        process.cgroup = path();
        process.usage[USAGE_CPU_NS] = 1 + random() % 2'000'000;
        process.rows[kRead] = timed_calls(1, 900);
        add_use(process, make_row_key(ROW_OBJECT, END_FIRST, kRead), make_object("file", path()),
                {1});
    }
    sample.of<ObjectSample>().data.emplace();
}

inline std::uint64_t count_calls(const Sample& sample, Call call) {
    std::uint64_t calls = 0;
    for (const auto& [id, process] : sample.processes) {
        for (const auto& [key, tally] : process.rows)
            calls += key == call ? tally.sums[SUM_COUNT] : 0;
    }
    return calls;
}

}  // namespace systoll
