// Finds the files behind sampled frames, and names the frames.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "core/file_id.h"
#include "core/task_id.h"
#include "host/perf_map.h"
#include "subjects/inspect/inspection.h"
#include "symbols/code_file.h"

namespace systoll {

class Symboliser {
public:
    void learn_path(const file_event& event);
    // Before anything slow is done for its stack, since the process may soon be gone.
    void learn_process(const event_head& process) { perf_map_of(process); }
    const CodeFile& file_of(const stack_frame& frame, std::uint32_t pid);
    Stack name(const stack_event& event);

private:
    // The symbols that a JIT compiler lists in /tmp/perf-PID.map.
    struct PerfMap {
        explicit PerfMap(std::uint32_t pid) : file(pid) {}

        PerfMapFile file;
        std::vector<Symbol> symbols;
        std::uint64_t read_at_ns = 0;
    };

    struct Function {
        std::string name;
        Layer layer;
    };

    PerfMap& perf_map_of(const event_head& process);
    Function function_of(const event_head& head, const stack_frame& frame);
    // Empty if no perf map names it.
    std::string jit_function(const event_head& process, std::uint64_t address);

    std::map<FileId, std::string> inner_paths_;
    std::map<FileId, CodeFile> files_;
    std::map<TaskId, PerfMap> perf_maps_;
};

}  // namespace systoll
