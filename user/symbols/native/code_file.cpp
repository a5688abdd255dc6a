#include "symbols/native/code_file.h"

#include <fmt/core.h>
#include <gelf.h>

#include <algorithm>
#include <cstring>

#include "base/clock.h"
#include "symbols/go/goroutines.h"
#include "symbols/native/demangle.h"

namespace systoll {
namespace {

constexpr std::uint64_t kOpenForNs = kSecond;
constexpr std::uint64_t kIndexedForNs = 300 * kSecond;
constexpr std::uint64_t kRetryAfterNs = 200 * kMillisecond;
constexpr std::size_t kMostFramesOfFile = 16384;
// Where a file describes nothing, the search goes on by a function's alignment. It starts with
// smaller steps, since hand-written code has short descriptions just after a gap.
constexpr std::uint64_t kFunctionAlignment = 16;
constexpr std::uint64_t kShortStep = 4;

}  // namespace

struct CodeFile::Contents {
    explicit Contents(Fd opened) : file(std::move(opened)) {}

    Fd file;
    ElfFile elf = open_elf(file);
    Fd debug_file = open_debug_file(build_id_of(elf.get()));
    // These take megabytes, which naming has no use for.
    std::optional<GoCode> go;
    std::optional<CallFrameInfo> frames;
    bool is_used = true;
    std::uint64_t used_ns = 0;
};

struct CodeFile::Index {
    explicit Index(const Contents& contents);

    // Of an offset. It is its own address if no code is there.
    [[nodiscard]] std::uint64_t address_of(std::uint64_t offset) const {
        for (const GElf_Phdr& segment : segments) {
            if (offset - segment.p_offset < segment.p_filesz)
                return offset - segment.p_offset + segment.p_vaddr;
        }
        return offset;
    }

    std::vector<GElf_Phdr> segments;
    std::string build_id;
    CodeKind kind = CodeKind::kNative;
    const Language* language = nullptr;
    std::vector<Symbol> exports;
    FunctionIndex functions;
    GoInlines inlines;
    std::unordered_map<std::uint64_t, Runtime::Frames> inlined_frames;
    bool names_are_apart = false;  // in its debug file
    std::unordered_map<std::uint64_t, FrameRef> frames;
    bool is_used = true;
    std::uint64_t used_ns = 0;
};

// It reads through a handle of its own, so that the tables are freed when it is done.
CodeFile::Index::Index(const Contents& contents) {
    const ElfFile elf = open_elf(contents.file);
    GElf_Phdr segment{};
    for (int i = 0; elf && gelf_getphdr(elf.get(), i, &segment) != nullptr; i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) segments.push_back(segment);
    }
    build_id = build_id_of(elf.get());
    for (const Language* each : kLanguages) {
        if (language != nullptr || exported_symbols(elf.get(), each->marker).empty()) continue;
        language = each;
        kind = CodeKind::kEngine;
        exports = exported_symbols(elf.get(), each->exports);
    }
    const GoCode go(elf.get());
    if (go.is_present()) kind = CodeKind::kGo;
    if (const std::uint64_t list = go.find_goroutines(elf.get()); list != 0)
        exports.push_back({list, 0, kGoroutineList});
    const ElfFile debug =
        go.is_present() ? ElfFile(nullptr, elf_end) : open_elf(contents.debug_file);
    names_are_apart = debug != nullptr;
    go.add_functions(functions, inlines);
    functions.add_symbols(debug ? debug.get() : elf.get());
    functions.add_unnamed(elf.get());
    functions.sort();
}

StackFrame frame_of_symbol(const NamedFrame& symbol, Call call, const Language* language) {
    StackFrame frame{demangled(std::string(symbol.symbol)).substr(0, kLongestName),
                     layer_of(symbol, call < CALL_COUNT ? call_name(call) : "")};
    if (symbol.kind == CodeKind::kGo) frame.work = go_work_of(frame.function);
    if (language != nullptr) frame.work = work_of(language->meanings, frame.function);
    return frame;
}

CodeFile::CodeFile(std::string name, std::function<Fd()> open)
    : name_(std::move(name)), open_(std::move(open)) {}

CodeFile::~CodeFile() = default;

CodeFile::Contents* CodeFile::contents() {
    if (!contents_ && now_ns() >= retry_ns_) {
        const std::uint64_t start_ns = now_ns();
        if (Fd file = open_()) contents_ = std::make_unique<Contents>(std::move(file));
        // Looking for it again and again takes at most a thousandth of the time.
        if (!contents_)
            retry_ns_ = start_ns + std::max(kRetryAfterNs, 1000 * (now_ns() - start_ns));
    }
    if (contents_) contents_->is_used = true;
    return contents_.get();
}

CodeFile::Index* CodeFile::index() {
    if (!index_ && contents() != nullptr) index_ = std::make_unique<Index>(*contents_);
    if (index_) index_->is_used = true;
    return index_.get();
}

StackFrame CodeFile::unnamed_at(std::uint64_t address) const {
    return {.function = fmt::format("{}+{:#x}", name_, address),
            .layer = layer_of({index_ ? index_->kind : CodeKind::kNative, name_, {}}, ""),
            .build_id = index_ ? index_->build_id : "",
            .address = address};
}

FrameRef CodeFile::frame_at(std::uint64_t offset, Call call, bool is_hosted) {
    const auto finish = [&](StackFrame frame) {
        if (is_hosted) frame.layer = std::min(frame.layer, Layer::kPackage);
        return make_frame(std::move(frame));
    };
    if (index() == nullptr) return finish(unnamed_at(offset));
    if (index_->frames.size() >= kMostFramesOfFile) index_->frames.clear();
    // Each is kept for its function, and also for the very place, which saves the search.
    const auto kept_at = [&](std::uint64_t address) -> FrameRef& {
        return index_->frames[mix(address << 20, 2 * call + (is_hosted ? 1 : 0))];
    };
    const std::uint64_t address = index_->address_of(offset);
    FrameRef& here = kept_at(address);
    if (here) return here;
    const FunctionIndex::Entry* function = index_->functions.find(address);
    const std::uint64_t start = function != nullptr ? function->start : address;
    FrameRef& known = kept_at(start);
    if (known) return here = known;
    const bool has_name = function != nullptr && function->name != 0;
    if (has_name && contents() == nullptr) return finish(unnamed_at(start));
    const std::string symbol =
        has_name ? index_->functions.name_of(
                       *function, index_->names_are_apart ? contents_->debug_file : contents_->file)
                 : "";
    return here = known = finish(symbol.empty() ? unnamed_at(start)
                                                : frame_of_symbol({index_->kind, name_, symbol},
                                                                  call, index_->language));
}

void CodeFile::add_frames(std::uint64_t offset, Call call, bool is_hosted,
                          Runtime::Frames& frames) {
    const std::uint64_t address = is_go() ? index_->address_of(offset) : 0;
    if (const GoInlines::Host* host = address != 0 ? index_->inlines.host_at(address) : nullptr) {
        auto& kept = index_->inlined_frames;
        if (kept.size() >= kMostFramesOfFile) kept.clear();
        const std::uint64_t key = mix(address, call);
        if (!kept.contains(key) && contents() != nullptr) {
            Runtime::Frames& inlined = kept[key];
            for (const std::string& name :
                 index_->inlines.names_at(*host, address, contents_->file))
                inlined.push_back(
                    make_frame(frame_of_symbol({CodeKind::kGo, name_, name}, call, nullptr)));
        }
        if (const auto found = kept.find(key); found != kept.end())
            std::ranges::copy(found->second, std::back_inserter(frames));
    }
    frames.push_back(frame_at(offset, call, is_hosted));
}

std::optional<CodeFile::Rules> CodeFile::rules_in(std::uint64_t from, std::uint64_t to) {
    if (index() == nullptr || contents() == nullptr) return std::nullopt;
    if (!contents_->go) {
        contents_->go.emplace(contents_->elf.get());
        contents_->frames.emplace(contents_->elf.get());
    }
    Rules rules{{from, {}}};
    for (const GElf_Phdr& segment : index_->segments) {
        const std::uint64_t shift = segment.p_vaddr - segment.p_offset;
        const std::uint64_t end = std::min(to, segment.p_offset + segment.p_filesz);
        for (std::uint64_t offset = std::max(rules.back().first, segment.p_offset); offset < end;) {
            std::optional<RuleUntil> found = contents_->go->rule_at(offset + shift);
            if (!found) found = contents_->frames->rule_at(offset + shift);
            const unwind_rule rule = found ? found->rule : unwind_rule{};
            if (rules.back().first == offset) {
                rules.back().second = rule;
            } else if (std::memcmp(&rule, &rules.back().second, sizeof(rule)) != 0) {
                rules.emplace_back(offset, rule);
            }
            const std::uint64_t step = offset - rules.back().first < 2 * kFunctionAlignment
                                           ? kShortStep
                                           : kFunctionAlignment;
            offset = found ? std::max(offset + 1, found->end - shift) : (offset | (step - 1)) + 1;
        }
    }
    return rules;
}

const Language* CodeFile::language() {
    return index() != nullptr ? index_->language : nullptr;
}

bool CodeFile::is_go() {
    return index() != nullptr && index_->kind == CodeKind::kGo;
}

Exports CodeFile::exports(std::uint64_t offset, std::uint64_t address) {
    Exports placed;
    if (index() == nullptr) return placed;
    for (const Symbol& symbol : index_->exports)
        placed[symbol.name] = {
            symbol.start + address - index_->address_of(offset), symbol.size, {}};
    return placed;
}

void CodeFile::close() {
    contents_.reset();
}

void CodeFile::rest(std::uint64_t now_ns) {
    const auto drop_if_unused = [&](auto& part, std::uint64_t kept_ns) {
        if (part && std::exchange(part->is_used, false)) part->used_ns = now_ns;
        if (part && now_ns >= part->used_ns + kept_ns) part.reset();
    };
    drop_if_unused(contents_, kOpenForNs);
    drop_if_unused(index_, kIndexedForNs);
}

}  // namespace systoll
