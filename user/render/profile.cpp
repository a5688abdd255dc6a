#include "render/profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "base/gzip.h"
#include "base/text.h"

namespace systoll {
namespace {

// The numbers are those of pprof's profile.proto.
class Pprof {
public:
    explicit Pprof(std::uint64_t duration_ns) {
        text("");
        const auto add_type = [&](const char* name) {
            const std::int64_t type = text(name);
            const std::int64_t unit = text("nanoseconds");
            protozero::pbf_writer message(profile_, 1);
            message.add_int64(1, type);
            message.add_int64(2, unit);
        };
        add_type("active");
        for (const Branch branch : kStates) add_type(branch_name(branch));
        profile_.add_uint64(10, duration_ns);
        profile_.add_int64(14, text("active"));
    }

    void add(const CodeLeaf& leaf) {
        std::vector<std::uint64_t> locations{location({leaf.program->name})};
        for (const FlameFrame& frame : flame_of(leaf)) locations.push_back(location(frame));
        std::vector<std::uint64_t> values{leaf.is_active() ? leaf.ns : 0};
        for (const Branch branch : kStates) values.push_back(branch == leaf.branch ? leaf.ns : 0);
        std::vector<std::pair<std::int64_t, std::int64_t>> labels{
            {text("program"), text(leaf.program->name)}, {text("state"), text(leaf.state())}};
        if (leaf.call < CALL_COUNT)
            labels.emplace_back(text("syscall"), text(call_label(leaf.call)));
        if (leaf.object) labels.emplace_back(text("object"), text(leaf.object->name));
        protozero::pbf_writer sample(profile_, 2);
        sample.add_packed_uint64(1, locations.rbegin(), locations.rend());
        sample.add_packed_uint64(2, values.begin(), values.end());
        for (const auto& [key, value] : labels) {
            protozero::pbf_writer label(sample, 3);
            label.add_int64(1, key);
            label.add_int64(2, value);
        }
    }

    [[nodiscard]] const std::string& bytes() const { return bytes_; }

private:
    static constexpr std::array kStates{Branch::kOwnCode, Branch::kKernel, Branch::kHeldUp,
                                        Branch::kIdle, Branch::kUnknown};

    std::int64_t text(const std::string& value) {
        const auto [number, is_new] = texts_.try_emplace(value, texts_.size());
        if (is_new) profile_.add_string(6, printable(value));
        return number->second;
    }

    // A location and its function have one id.
    std::uint64_t location(const FlameFrame& flame) {
        const StackFrame plain{flame.text};
        const StackFrame& frame = flame.frame != nullptr ? *flame.frame : plain;
        const auto [place, is_new] =
            locations_.try_emplace({frame.hash, flame.text}, locations_.size() + 1);
        const std::uint64_t id = place->second;
        if (!is_new) return id;
        const std::int64_t name = text(frame.function);
        const std::int64_t file = text(frame.file);
        const std::uint64_t mapping = frame.build_id.empty() ? 0 : mapping_of(frame);
        {
            protozero::pbf_writer function(profile_, 5);
            function.add_uint64(1, id);
            function.add_int64(2, name);
            function.add_int64(4, file);
        }
        protozero::pbf_writer location(profile_, 4);
        location.add_uint64(1, id);
        location.add_uint64(2, mapping);
        location.add_uint64(3, frame.address);
        protozero::pbf_writer line(location, 4);
        line.add_uint64(1, id);
        line.add_int64(2, frame.line);
        return id;
    }

    std::uint64_t mapping_of(const StackFrame& frame) {
        const auto [place, is_new] = mappings_.try_emplace(frame.build_id, mappings_.size() + 1);
        if (!is_new) return place->second;
        const std::int64_t file = text(frame.function.substr(0, frame.function.rfind('+')));
        const std::int64_t build_id = text(frame.build_id);
        protozero::pbf_writer mapping(profile_, 3);
        mapping.add_uint64(1, place->second);
        mapping.add_uint64(3, INT64_MAX);
        mapping.add_int64(5, file);
        mapping.add_int64(6, build_id);
        mapping.add_bool(7, true);
        return place->second;
    }

    std::string bytes_;
    protozero::pbf_writer profile_{bytes_};
    std::map<std::string, std::int64_t> texts_;
    std::map<std::pair<std::uint64_t, std::string>, std::uint64_t> locations_;
    std::map<std::string, std::uint64_t> mappings_;
};

}  // namespace

std::string folded_profile(const CodeLeaves& code) {
    const auto field = [](const std::string& text) {
        std::string safe = printable(text);
        std::ranges::replace(safe, ';', ':');
        return safe;
    };
    std::map<std::string, std::uint64_t> lines;
    for (const CodeLeaf& leaf : code.leaves) {
        if (!leaf.is_active()) continue;
        std::string line = field(leaf.program->sum->comm);
        for (const FlameFrame& each : flame_of(leaf))
            line += ';' + field(each.text) +
                    (each.frame != nullptr && each.frame->layer == Layer::kKernel ? "_[k]" : "");
        lines[line] += leaf.ns;
    }
    std::string text;
    for (const auto& [line, ns] : lines) text += fmt::format("{} {}\n", line, ns);
    return text;
}

std::string pprof_profile(const CodeLeaves& code, std::uint64_t duration_ns) {
    Pprof pprof(duration_ns);
    for (const CodeLeaf& leaf : code.leaves) pprof.add(leaf);
    return gzip(pprof.bytes());
}

}  // namespace systoll
