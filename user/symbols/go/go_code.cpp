#include "symbols/go/go_code.h"

#include <gelf.h>

#include <cstring>
#include <initializer_list>
#include <vector>

#include "symbols/runtime.h"

namespace systoll {
namespace {

constexpr std::size_t kWord = sizeof(std::uint64_t);
// Where the runtime's moduledata has its `text` field, and `gofunc`.
constexpr std::size_t kTextStartWord = 22;
constexpr std::size_t kFunctionDataWord = 40;
constexpr std::size_t kFunctionDataWordBefore120 = 38;

#ifdef __x86_64__
constexpr std::uint32_t kRelative = R_X86_64_RELATIVE;
#else
constexpr std::uint32_t kRelative = R_AARCH64_RELATIVE;
#endif

// Some linkers leave a position-independent program's pointers for the loader to fill in.
std::vector<std::uint64_t> relocated_words(Elf* elf, const ElfSection& section) {
    std::vector<std::uint64_t> words(section.bytes.size() / kWord);
    if (words.empty()) return words;
    std::memcpy(words.data(), section.bytes.data(), words.size() * kWord);
    Elf64_Rela entry{};
    for (std::string_view rest = find_section(elf, {".rela.dyn", ".rela"}).bytes;
         rest.size() >= sizeof(entry); rest.remove_prefix(sizeof(entry))) {
        std::memcpy(&entry, rest.data(), sizeof(entry));
        const std::uint64_t word = (entry.r_offset - section.address) / kWord;
        if (ELF64_R_TYPE(entry.r_info) == kRelative && word < words.size())
            words[word] = entry.r_addend;
    }
    return words;
}

// 0 if the file has nothing at that address.
std::uint64_t offset_of(Elf* elf, std::uint64_t address) {
    GElf_Phdr segment{};
    for (int i = 0; gelf_getphdr(elf, i, &segment) != nullptr; i++) {
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return address - segment.p_vaddr + segment.p_offset;
    }
    return 0;
}

unwind_rule rule_for_frame_of(std::uint32_t bytes) {
#ifdef __x86_64__
    return {UNWIND_FROM_SP, static_cast<__s32>(bytes) + 8, -8, bytes > 0 ? -16 : 0};
#else
    // The stack pointer cannot be recovered after a switch of stacks, so it is not relied on.
    return bytes > 0 ? frame_pointer_rule() : leaf_rule();
#endif
}

unwind_rule rule_in(const GoFunction& function) {
    const std::string_view name = function.name;
    // Go marks its signal handler as a top frame, though it has interrupted something.
    if (name == "runtime.sigtramp") return {UNWIND_IMPOSSIBLE, 0, 0, 0};
    // These two start the scheduler's stack afresh. The goroutine may by now run elsewhere.
    if (function.is_top_frame || name == "runtime.mcall" || name == "runtime.morestack")
        return {UNWIND_OUTERMOST, 0, 0, 0};
    // In clone, only the child switches.
    if (function.switches_stacks && name != "runtime.clone")
        return {UNWIND_TO_OTHER_STACK, 16, -8, -16};
    return rule_for_frame_of(function.frame_bytes.value_or(0));
}

}  // namespace

// The runtime's moduledata begins with pointers to the table and to its names. It shows where the
// table is when a C linker has merged that into .data.rel.ro, and where the Go code starts, which
// with cgo is not where .text does.
GoCode::GoCode(Elf* elf)
    : is_present_(elf != nullptr &&
                  !find_section(elf, {".go.buildinfo", ".note.go.buildid"}).bytes.empty()) {
    if (!is_present_) return;
    const ElfSection home =
        find_section(elf, {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"});
    const std::vector<std::uint64_t> words =
        relocated_words(elf, find_section(elf, {".go.module", ".noptrdata"}));
    for (std::size_t i = 0; i + kFunctionDataWord < words.size(); i++) {
        if (words[i] - home.address >= home.bytes.size()) continue;
        const auto table = GoTable::parse(home.bytes.substr(words[i] - home.address));
        if (!table || words[i + 1] != words[i] + table->names_offset()) continue;
        table_ = table;
        home_ = home;
        text_start_ = words[i + kTextStartWord];
        const std::uint64_t offset = home.offset + words[i] - home.address;
        inlines_ = {
            .hosts = {},
            .text_start = text_start_,
            .instruction_bytes = table->instruction_bytes(),
            .is_before_120 = table->is_before_120(),
            .steps = offset + table->steps_offset(),
            .calls = offset_of(elf, words[i + (table->is_before_120() ? kFunctionDataWordBefore120
                                                                      : kFunctionDataWord)]),
            .names = offset + table->names_offset()};
        return;
    }
}

void GoCode::add_functions(FunctionIndex& index, GoInlines& inlines) const {
    inlines = inlines_;
    for (std::uint64_t number = 0; table_ && number < table_->count(); number++) {
        const std::optional<GoFunction> function = table_->function_at(table_->start_of(number));
        if (!function) continue;
        if (function->inline_steps != 0 && inlines.calls != 0)
            inlines.hosts.push_back(
                {function->start, function->end, function->inline_steps, function->inline_calls});
        index.add({text_start_ + function->start, function->end - function->start,
                   static_cast<std::uint32_t>(home_.offset +
                                              (function->name.data() - home_.bytes.data()))});
    }
}

std::optional<RuleUntil> GoCode::rule_at(std::uint64_t address) const {
    const std::optional<GoFunction> function =
        table_ ? table_->function_at(address - text_start_) : std::nullopt;
    if (!function || !function->frame_bytes) return std::nullopt;
    return RuleUntil{rule_in(*function), text_start_ + function->frame_end};
}

// A stripped program has no symbol for it, but forEachG loads its start and then its length. On
// x86-64 each of those is REX.W, 8B, a ModRM byte for "relative to the next instruction", and 32
// bits.
std::uint64_t GoCode::find_goroutines(Elf* elf) const {
    constexpr std::size_t kLoadBytes = 7;
    constexpr std::uint32_t kLongestSearch = 512;
    for (std::uint64_t number = 0; table_ && number < table_->count(); number++) {
        const std::optional<GoFunction> function = table_->function_at(table_->start_of(number));
        if (!function || function->name != "runtime.forEachG") continue;
        const ElfSection text = find_section(elf, {".text"});
        const std::uint64_t start = text_start_ + function->start;
        if (start - text.address >= text.bytes.size()) break;
        const std::string_view code = text.bytes.substr(
            start - text.address, std::min(kLongestSearch, function->end - function->start));
        std::uint64_t last = 0;
        for (std::size_t at = 0; at + kLoadBytes <= code.size(); at++) {
            if ((code[at] & 0xfb) != 0x48 || (code[at + 1] & 0xff) != 0x8b ||
                (code[at + 2] & 0xc7) != 5)
                continue;
            std::int32_t distance = 0;
            std::memcpy(&distance, &code[at + 3], sizeof(distance));
            const std::uint64_t loaded = start + at + kLoadBytes + distance;
            if (loaded == last + kWord) return last;
            last = loaded;
        }
        break;
    }
    return 0;
}

RuntimeWork go_work_of(std::string_view function) {
    static constexpr std::array kMeanings{
        Meaning{RuntimeWork::kCollector,
                "runtime.gcBgMarkWorker* runtime.gcAssistAlloc* runtime.gcStart* runtime.gcMark* "
                "runtime.gcDrain* runtime.bgsweep runtime.bgscavenge"},
        Meaning{RuntimeWork::kSafepoint, "runtime.stopTheWorld* runtime.gcstopm"},
        Meaning{RuntimeWork::kScheduler,
                "runtime.findRunnable runtime.findrunnable runtime.stopm runtime.stoplockedm "
                "runtime.sysmon runtime.templateThread"},
    };
    return work_of(kMeanings, function);
}

}  // namespace systoll
