#include "subjects/inspect/symboliser.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/clock.h"
#include "base/text.h"
#include "host/mappings.h"
#include "host/mounts.h"
#include "host/untrusted_file.h"
#include "trace/tables.h"

namespace systoll {
namespace {

constexpr std::size_t kMostFiles = 512;
constexpr std::size_t kLongestName = 200;
constexpr std::uint64_t kPerfMapAge = 200 * kMillisecond;

FileId id_of(const file_key& key) {
    return {key.inode, key.device, key.generation};
}

Fd open_mapped(std::uint32_t pid, const stack_frame& frame, const std::string& name) {
    for (const MappedArea& area : areas_of(pid)) {
        if (!area.holds(frame.address) || area.path.empty()) continue;
        // It may have mapped something else there since, and the file will stand for every process.
        Fd file = open_area(pid, area);
        const std::string mapped = std::filesystem::path(area.path).filename();
        if (is_same_file(file, id_of(frame.place.file)) ||
            (is_on_overlay(file) && (mapped == name || mapped == name + " (deleted)")))
            return file;
    }
    return {};
}

std::vector<Symbol> parse_perf_map(const std::string& text) {
    std::vector<Symbol> symbols;
    // Code that is compiled again may reuse an address, and then the later line counts.
    std::map<std::uint64_t, Symbol> by_start;
    for (const std::string& line : split(text, "\n")) {
        char* rest = nullptr;
        const std::uint64_t start = std::strtoull(line.c_str(), &rest, 16);
        const std::uint64_t size = std::strtoull(rest, &rest, 16);
        if (size > 0) by_start[start] = {start, size, std::string(trim(rest))};
    }
    symbols.reserve(by_start.size());
    for (auto& [start, symbol] : by_start) symbols.push_back(std::move(symbol));
    return symbols;
}

}  // namespace

void Symboliser::learn_path(const file_event& event) {
    if (inner_paths_.size() > 16 * kMostFiles) inner_paths_.clear();
    inner_paths_[id_of(event.key)] = path_from_parts(
        {event.path.text, std::min<std::size_t>(event.path.size, sizeof(event.path.text))});
}

const CodeFile& Symboliser::file_of(const stack_frame& frame, std::uint32_t pid) {
    const FileId id = id_of(frame.place.file);
    if (const auto known = files_.find(id); known != files_.end()) return known->second;
    if (files_.size() >= kMostFiles) files_.clear();
    const std::string& inner = inner_paths_[id];
    const std::string name =
        inner.empty() ? "[unknown]" : std::filesystem::path(inner).filename().string();
    Fd file = open_mapped(pid, frame, name);
    if (!file) {
        const auto path =
            Mounts(read_file("/proc/self/mountinfo").value_or("")).resolve(id.device, inner);
        if (path) file = open_regular(*path);
        if (!is_same_file(file, id)) file.reset();
    }
    return files_.try_emplace(id, std::move(file), name).first->second;
}

Symboliser::PerfMap& Symboliser::perf_map_of(const event_head& process) {
    const TaskId id{process.pid, process.start_ns};
    if (perf_maps_.size() >= kMostFiles && !perf_maps_.contains(id)) perf_maps_.clear();
    return perf_maps_.try_emplace(id, process.pid).first->second;
}

std::string Symboliser::jit_function(const event_head& process, std::uint64_t address) {
    PerfMap& map = perf_map_of(process);
    if (symbol_at(map.symbols, address) == nullptr && now_ns() > map.read_at_ns + kPerfMapAge) {
        map.symbols = parse_perf_map(map.file.read());
        map.read_at_ns = now_ns();
    }
    const Symbol* symbol = symbol_at(map.symbols, address);
    return symbol != nullptr ? symbol->name : "";
}

Symboliser::Function Symboliser::function_of(const event_head& head, const stack_frame& frame) {
    const std::string& syscall = call_name(head.call);
    if (frame.place.file.inode == 0) {
        const std::string name = jit_function(head, frame.address);
        return {name.empty() ? "[anonymous code]" : name,
                layer_of({CodeKind::kJit, {}, name}, syscall)};
    }
    const CodeFile& file = file_of(frame, head.pid);
    return {file.function_at(frame.place.offset),
            layer_of(file.frame_at(frame.place.offset), syscall)};
}

Stack Symboliser::name(const stack_event& event) {
    Stack stack{std::string(name_in(event.head.comm)), event.head.call, "", "", event.whole == 0};
    std::vector<std::string> names;
    std::optional<Layer> highest;
    for (const stack_frame& frame :
         std::span(event.frames).first(std::min<std::size_t>(event.depth, MOST_FRAMES))) {
        const Function function = function_of(event.head, frame);
        std::string& name = names.emplace_back(function.name.substr(0, kLongestName));
        std::ranges::replace(name, ';', ':');
        if (function.layer > highest) {
            highest = function.layer;
            stack.caller = name;
        }
    }
    if (names.empty()) stack.caller = names.emplace_back("[unknown]");
    std::ranges::reverse(names);
    stack.frames = join(names, ";");
    return stack;
}

}  // namespace systoll
