#include "store/line_decoder.h"

#include <bit>
#include <set>

#include "core/subject.h"
#include "store/decoder.h"
#include "store/lines.h"
#include "store/use_records.h"

namespace systoll {
namespace {

constexpr std::size_t kMostContainers = 200'000;

// Two bytes of a line can stand for a record of hundreds.
void check_shape(std::string_view line) {
    int depth = 0;
    std::size_t containers = 0;
    bool quoted = false;
    for (std::size_t i = 0; i < line.size(); i++) {
        const char c = line[i];
        if (c == '"') {
            quoted = !quoted;
        } else if (quoted) {
            i += c == '\\' ? 1 : 0;
        } else if (c == '[' || c == '{') {
            if (++depth > kDeepestNesting) throw OverLimit("a line is nested more than 16 deep");
            if (++containers > kMostContainers)
                throw OverLimit("a line has more than 200,000 arrays and objects");
        } else if (c == ']' || c == '}') {
            depth--;
        }
    }
}

}  // namespace

JsonValue LineDecoder::parse(std::string_view line) {
    if (line.size() > kLongestLine) throw OverLimit("a line is longer than 8 MiB");
    if (line.size() > 2 * kMostContainers &&
        std::cmp_greater(std::ranges::count(line, '[') + std::ranges::count(line, '{'),
                         kMostContainers))
        check_shape(line);
    const std::optional<JsonValue> json = parser_.parse(line);
    if (!json) check_shape(line);
    if (!json || !json->is_object()) throw Error("a line is cut short, or is not a JSON object");
    return *json;
}

RecordingHeader LineDecoder::header_in(JsonValue line) {
    RecordingHeader header;
    Decoder(line).fields_of(header);
    if (!std::has_single_bit(header.host.page_bytes) || header.host.page_bytes > 1 << 20)
        throw Error("it gives no page size");
    return header;
}

void LineDecoder::add_part(JsonValue line, std::size_t bytes) {
    auto& [sample, tasks, uses, other_records, all_bytes] = parts_;
    all_bytes += bytes;
    Decoder in(line);
    in.field("tasks", tasks);
    in.field("uses", uses);
    for (const Subject* subject : subjects()) other_records += subject->read_lists(in, sample);
    if (all_bytes > kLargestSample || tasks.size() + uses.size() + other_records > kMostRecords)
        throw OverLimit("a sample is larger than 256 MiB, or has over 250,000 tasks and files");
}

// A pid that was reused has a new start.
bool LineDecoder::has_a_task_twice() const {
    std::set<std::pair<std::uint32_t, std::optional<TaskId>>> seen;
    return std::ranges::any_of(parts_.tasks, [&](const TaskRecord& task) {
        return !seen.insert({task.pid, task.thread}).second && !task.start_ns && !task.gone;
    });
}

Sample LineDecoder::close_sample(JsonValue line) {
    Parts parts = std::exchange(parts_, {});
    SampleFrame frame;
    Decoder in(line);
    in.fields_of(frame, parts.sample);
    for (const Subject* subject : subjects()) subject->read(in, parts.sample);
    restore_uses(std::move(parts.uses), parts.sample);
    if (frame.full) baseline_.forget();
    baseline_.restore(std::move(parts.tasks), frame.step_ns, parts.sample);
    was_full_ = frame.full;
    return std::move(parts.sample);
}

}  // namespace systoll
