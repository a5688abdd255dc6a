// Turns the JSON lines of recordings and histories back into Samples. It throws at damage.
#pragma once

#include <string_view>
#include <vector>

#include "base/json_reader.h"
#include "store/baseline.h"

namespace systoll {

class LineDecoder {
public:
    // Valid until the next line.
    JsonValue parse(std::string_view line);
    static RecordingHeader header_in(JsonValue line);

    // A Sample is any number of parts, and then the line that closes it.
    void add_part(JsonValue line, std::size_t bytes);
    Sample close_sample(JsonValue line);
    void drop_parts() { parts_ = {}; }
    // As when the line between two samples' parts is missing.
    [[nodiscard]] bool has_a_task_twice() const;
    // Whether the last Sample needed none before it.
    [[nodiscard]] bool was_full() const { return was_full_; }

private:
    struct Parts {
        Sample sample;
        std::vector<TaskRecord> tasks;
        std::vector<UseRecord> uses;
        std::size_t other_records = 0;
        std::size_t bytes = 0;
    };

    JsonParser parser_{kDeepestNesting};
    Baseline baseline_;
    Parts parts_;
    bool was_full_ = false;
};

}  // namespace systoll
