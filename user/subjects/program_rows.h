// Finds a Sample's row for what a subject has counted by process, outside the kernel's rows.
#pragma once

#include <map>
#include <string>

#include "core/sample.h"

namespace systoll {

class ProgramRows {
public:
    explicit ProgramRows(Sample& sample) : sample_(sample) {}

    // Its own; or else one of its program's, if that is not in doubt.
    ProcessSample* find(TaskId process, const std::string& comm, const std::string& cgroup) {
        if (const auto own = sample_.processes.find(process);
            process.id != 0 && own != sample_.processes.end())
            return &own->second;
        if (rows_.empty()) {
            for (auto& [id, each] : sample_.processes) {
                ProcessSample*& row =
                    rows_.try_emplace({each.comm, each.cgroup}, &each).first->second;
                if (row != nullptr && row->script != each.script) row = nullptr;
            }
        }
        const auto found = rows_.find({comm, cgroup});
        return found != rows_.end() ? found->second : nullptr;
    }

private:
    Sample& sample_;
    std::map<std::pair<std::string_view, std::string_view>, ProcessSample*> rows_;
};

}  // namespace systoll
