#include "subjects/profile/records.h"

#include <algorithm>
#include <unordered_map>

#include "store/lines.h"
#include "store/schema.h"

namespace systoll {
namespace {

// Of all a Sample's stacks. A few bytes can stand for a whole one.
constexpr std::size_t kMostStoredFrames = 8 << 20;

struct FrameRecord {
    StackFrame frame;
    std::uint8_t layer = 0;
    std::uint8_t work = 0;
};

struct StackTimeRecord {
    std::optional<TaskId> process;  // left out if it is the last record's
    std::uint32_t shared = 0;       // outer frames that are the last record's
    std::vector<std::uint32_t> frames;
    bool is_cut = false;
    std::uint8_t doing = 0;
    std::optional<Call> call;
    Rule rule = NO_RULE;
    std::optional<Object> object;
    std::uint64_t ns = 0;
    std::uint64_t samples = 0;
    std::uint64_t thinned_ns = 0;
};

struct ProfileRecords {
    std::vector<FrameRecord> frames;
    std::vector<StackTimeRecord> stacks;
};

void describe(auto& io, FrameRecord& record) {
    io.field("function", record.frame.function);
    io.field("file", record.frame.file);
    io.field("line", record.frame.line);
    io.field("layer", record.layer);
    io.field("work", record.work);
    io.field("build_id", record.frame.build_id);
    io.field("address", record.frame.address);
}

void describe(auto& io, StackTimeRecord& record) {
    io.field("process", record.process);
    io.field("shared", record.shared);
    io.field("frames", record.frames);
    io.field("cut", record.is_cut);
    io.field("doing", record.doing);
    io.field("call", record.call);
    io.field("rule", record.rule);
    io.field("object", record.object);
    io.field("ns", record.ns);
    io.field("samples", record.samples);
    io.field("thinned_ns", record.thinned_ns);
}

// A later release may have more layers, and more kinds of work.
FrameRef frame_in(FrameRecord record) {
    record.frame.layer = std::min(static_cast<Layer>(record.layer), Layer::kProgram);
    record.frame.work = static_cast<RuntimeWork>(record.work) <= RuntimeWork::kCollector
                            ? static_cast<RuntimeWork>(record.work)
                            : RuntimeWork::kNone;
    if (record.frame.build_id.find_first_not_of("0123456789abcdef") != std::string::npos)
        throw Error("a frame's build id is not hexadecimal");
    return make_frame(std::move(record.frame));
}

}  // namespace

void write_profiles(ListEncoder& out, const Sample& sample) {
    ProfileRecords records;
    std::unordered_map<const StackFrame*, std::uint32_t> numbers;
    for (const auto& [id, process] : sample.processes) {
        const auto first = static_cast<std::ptrdiff_t>(records.stacks.size());
        for (const auto& [key, time] : process.profile) {
            StackTimeRecord record{{},
                                   0,
                                   {},
                                   time.stack->is_cut,
                                   static_cast<std::uint8_t>(time.doing),
                                   {},
                                   time.rule,
                                   {},
                                   time.ns,
                                   time.samples,
                                   time.thinned_ns};
            if (time.call != CALL_NONE) record.call = time.call;
            if (time.object) record.object = *time.object;
            for (const FrameRef& frame : time.stack->frames) {
                const auto [number, is_new] = numbers.try_emplace(frame.get(), numbers.size());
                if (is_new)
                    records.frames.push_back({*frame, static_cast<std::uint8_t>(frame->layer),
                                              static_cast<std::uint8_t>(frame->work)});
                record.frames.push_back(number->second);
            }
            records.stacks.push_back(std::move(record));
        }
        if (process.profile.empty()) continue;
        std::ranges::sort(records.stacks.begin() + first, records.stacks.end(), {},
                          &StackTimeRecord::frames);
        records.stacks[first].process = id;
    }
    for (std::size_t i = records.stacks.size(); i-- > 1;) {
        std::vector<std::uint32_t>& frames = records.stacks[i].frames;
        const auto own = std::ranges::mismatch(frames, records.stacks[i - 1].frames).in1;
        records.stacks[i].shared = own - frames.begin();
        frames.erase(frames.begin(), own);
    }
    out.list("frames", records.frames);
    out.list("profile_stacks", records.stacks);
}

std::size_t read_profiles(Decoder& in, Sample& sample) {
    std::optional<ProfileRecords>& records = sample.of<ProfileRecords>().data;
    if (!records) records.emplace();
    const std::size_t before = records->frames.size() + records->stacks.size();
    in.field("frames", records->frames);
    in.field("profile_stacks", records->stacks);
    return records->frames.size() + records->stacks.size() - before;
}

void write_profile_count(Encoder& out, const Sample& sample) {
    out.field("profile_stacks", count_stacks(sample));
}

// Records build on those before them, so a Sample that has lost a line of them has no stacks.
void restore_profiles(Decoder& in, Sample& sample) {
    ProfileRecords records =
        std::exchange(sample.of<ProfileRecords>().data, {}).value_or(ProfileRecords());
    std::uint64_t count = 0;
    in.field("profile_stacks", count);
    const auto lacks_a_frame = [&](const StackTimeRecord& record) {
        return !record.frames.empty() && std::ranges::max(record.frames) >= records.frames.size();
    };
    if (count != records.stacks.size() || std::ranges::any_of(records.stacks, lacks_a_frame))
        return;
    std::vector<FrameRef> known;
    known.reserve(records.frames.size());
    for (FrameRecord& record : records.frames) known.push_back(frame_in(std::move(record)));
    TaskId process;
    std::vector<FrameRef> frames;
    std::size_t all_frames = 0;
    for (StackTimeRecord& record : records.stacks) {
        const std::size_t depth = record.shared + record.frames.size();
        if (depth > kDeepestStack || (all_frames += depth) > kMostStoredFrames)
            throw OverLimit("a stack has over 512 frames, or a sample's have over 8 million");
        if (record.shared > frames.size() || depth == 0 || record.call.value_or(0) >= CALL_COUNT ||
            record.doing > static_cast<std::uint8_t>(Doing::kAsleep) ||
            (record.rule != NO_RULE && !is_valid_rule(record.rule)))
            throw Error("a sampled stack has a frame, a syscall or a state that is not known");
        frames.resize(record.shared);
        for (const std::uint32_t number : record.frames) frames.push_back(known[number]);
        process = record.process.value_or(process);
        add_time(sample.processes[process].profile,
                 {make_stack(frames, record.is_cut), static_cast<Doing>(record.doing),
                  record.call.value_or(CALL_NONE), record.rule,
                  record.object ? make_object(std::move(*record.object)) : nullptr, record.ns,
                  record.samples, std::min(record.thinned_ns, record.ns)});
    }
}

}  // namespace systoll
