#include "symbols/go_code.h"

#include <gelf.h>

#include <cstring>
#include <initializer_list>
#include <vector>

namespace systoll {
namespace {

// As in unwind.bpf.h.
enum { UNWIND_TO_OTHER_STACK = UNWIND_IMPOSSIBLE + 1 };

constexpr std::uint64_t kLargestSection = 512 << 20;
constexpr std::size_t kWord = sizeof(std::uint64_t);
// Where the runtime's moduledata has its `text` field.
constexpr std::size_t kTextStartWord = 22;

#ifdef __x86_64__
constexpr std::uint32_t kRelative = R_X86_64_RELATIVE;
#else
constexpr std::uint32_t kRelative = R_AARCH64_RELATIVE;
#endif

struct ElfSection {
    std::uint64_t address = 0;
    std::string_view bytes;
};

// The section with the earliest of these names that the file has; otherwise an empty one.
ElfSection find_section(Elf* elf, std::initializer_list<std::string_view> names) {
    std::size_t strings = 0;
    if (elf_getshdrstrndx(elf, &strings) != 0) return {};
    for (const std::string_view wanted : names) {
        for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
            GElf_Shdr header{};
            if (gelf_getshdr(section, &header) == nullptr) continue;
            const char* name = elf_strptr(elf, strings, header.sh_name);
            if (name == nullptr || name != wanted || header.sh_size > kLargestSection) continue;
            const Elf_Data* data = elf_rawdata(section, nullptr);
            if (data == nullptr || data->d_buf == nullptr) return {};
            return {header.sh_addr, {static_cast<const char*>(data->d_buf), data->d_size}};
        }
    }
    return {};
}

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

unwind_rule rule_for_frame_of(std::uint32_t bytes) {
#ifdef __x86_64__
    return {UNWIND_FROM_SP, static_cast<__s32>(bytes) + 8, -8, bytes > 0 ? -16 : 0};
#else
    // The stack pointer cannot be recovered after a switch of stacks, so it is not relied on.
    return bytes > 0 ? unwind_rule{UNWIND_FROM_FP, 16, -8, -16}
                     : unwind_rule{UNWIND_FROM_SP, 0, 0, 0};
#endif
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
    for (std::size_t i = 0; i + kTextStartWord < words.size(); i++) {
        if (words[i] - home.address >= home.bytes.size()) continue;
        const auto table = GoTable::parse(home.bytes.substr(words[i] - home.address));
        if (!table || words[i + 1] != words[i] + table->names_offset()) continue;
        table_ = table;
        text_start_ = words[i + kTextStartWord];
        return;
    }
}

std::optional<GoFunction> GoCode::function_at(std::uint64_t address) const {
    return table_ ? table_->function_at(address - text_start_) : std::nullopt;
}

std::optional<unwind_rule> GoCode::rule_at(std::uint64_t address) const {
    const std::optional<GoFunction> function = function_at(address);
    if (!function || !function->frame_bytes) return std::nullopt;
    const std::string_view name = function->name;
    // Go marks its signal handler as a top frame, though it has interrupted something.
    if (name == "runtime.sigtramp") return unwind_rule{UNWIND_IMPOSSIBLE, 0, 0, 0};
    // These two start the scheduler's stack afresh. The goroutine may by now run elsewhere.
    if (function->is_top_frame || name == "runtime.mcall" || name == "runtime.morestack")
        return unwind_rule{UNWIND_OUTERMOST, 0, 0, 0};
    // In clone, only the child switches.
    if (function->switches_stacks && name != "runtime.clone")
        return unwind_rule{UNWIND_TO_OTHER_STACK, 16, -8, -16};
    return rule_for_frame_of(*function->frame_bytes);
}

}  // namespace systoll
