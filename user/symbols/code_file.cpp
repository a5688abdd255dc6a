#include "symbols/code_file.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace systoll {
namespace {

// DWARF's numbers for them.
#ifdef __x86_64__
constexpr int kFramePointer = 6;
constexpr int kStackPointer = 7;
#else
constexpr int kFramePointer = 29;
constexpr int kStackPointer = 31;
#endif

constexpr unwind_rule kByFramePointer{UNWIND_FROM_FP, 16, -8, -16};

// Read, not mapped: a file that is cut short meanwhile must not raise SIGBUS.
std::unique_ptr<Elf, int (*)(Elf*)> open_elf(const Fd& file) {
    elf_version(EV_CURRENT);
    std::unique_ptr<Elf, int (*)(Elf*)> elf(
        file ? elf_begin(file.get(), ELF_C_READ, nullptr) : nullptr, elf_end);
    if (elf && elf_kind(elf.get()) != ELF_K_ELF) elf.reset();
    return elf;
}

void add_symbols(Elf* elf, std::vector<Symbol>& symbols) {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
        GElf_Shdr header{};
        if (gelf_getshdr(section, &header) == nullptr ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data* data = elf_getdata(section, nullptr);
        GElf_Sym symbol{};
        for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; i++) {
            const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 0 && name != nullptr)
                symbols.push_back({symbol.st_value, symbol.st_size, name});
        }
    }
}

// In hexadecimal. libdw's function for this would bring two decompressors into the static binary.
std::string build_id_of(Elf* elf) {
    std::string id;
    for (Elf_Scn* section = nullptr;
         id.empty() && (section = elf_nextscn(elf, section)) != nullptr;) {
        GElf_Shdr header{};
        if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_NOTE) continue;
        Elf_Data* data = elf_getdata(section, nullptr);
        GElf_Nhdr note{};
        std::size_t name = 0;
        std::size_t content = 0;
        if (gelf_getnote(data, 0, &note, &name, &content) == 0 || note.n_type != NT_GNU_BUILD_ID)
            continue;
        for (std::size_t i = 0; i < note.n_descsz; i++)
            id +=
                fmt::format("{:02x}", static_cast<const unsigned char*>(data->d_buf)[content + i]);
    }
    return id;
}

// Where distributions put the symbols that they strip.
Fd open_debug_file(Elf* elf) {
    const std::string id = build_id_of(elf);
    if (id.empty()) return {};
    return Fd(open(
        fmt::format("/usr/lib/debug/.build-id/{}/{}.debug", id.substr(0, 2), id.substr(2)).c_str(),
        O_RDONLY | O_CLOEXEC));
}

std::string demangled(const std::string& name) {
    if (!name.starts_with("_Z")) return name;
    const std::unique_ptr<char, decltype(&std::free)> text(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
    return text ? text.get() : name;
}

// Node and CPython, whatever their files are called.
bool marks_an_engine(const Symbol& symbol) {
    return symbol.name == "node_module_register" || symbol.name == "_PyEval_EvalFrameDefault";
}

enum class Saved : std::uint8_t { kInFrame, kUnchanged, kUndefined, kElsewhere };

Saved find_register(Dwarf_Frame* frame, int number, __s32& offset) {
    std::array<Dwarf_Op, 3> room{};
    Dwarf_Op* steps = nullptr;
    std::size_t count = 0;
    if (dwarf_frame_register(frame, number, room.data(), &steps, &count) != 0)
        return Saved::kElsewhere;
    if (count == 0) return steps == nullptr ? Saved::kUnchanged : Saved::kUndefined;
    if (count != 2 || steps[0].atom != DW_OP_call_frame_cfa || steps[1].atom != DW_OP_plus_uconst)
        return Saved::kElsewhere;
    offset = static_cast<__s32>(steps[1].number);
    return Saved::kInFrame;
}

unwind_rule rule_of(Dwarf_Frame* frame) {
    unwind_rule rule{UNWIND_IMPOSSIBLE, 0, 0, 0};
    const Saved caller = find_register(frame, dwarf_frame_info(frame, nullptr, nullptr, nullptr),
                                       rule.return_offset);
    if (caller == Saved::kUndefined) return {UNWIND_OUTERMOST, 0, 0, 0};
    Dwarf_Op* steps = nullptr;
    std::size_t count = 0;
    if (caller == Saved::kElsewhere || dwarf_frame_cfa(frame, &steps, &count) != 0 || count != 1 ||
        steps[0].atom != DW_OP_bregx)
        return rule;
    if (steps[0].number == kStackPointer) rule.kind = UNWIND_FROM_SP;
    if (steps[0].number == kFramePointer) rule.kind = UNWIND_FROM_FP;
    rule.frame_offset = static_cast<__s32>(steps[0].number2);
    find_register(frame, kFramePointer, rule.fp_offset);
    return rule;
}

}  // namespace

const Symbol* symbol_at(const std::vector<Symbol>& symbols, std::uint64_t address) {
    const auto after = std::ranges::upper_bound(symbols, address, {}, &Symbol::start);
    return after != symbols.begin() && address - (after - 1)->start < (after - 1)->size
               ? &*(after - 1)
               : nullptr;
}

CodeFile::CodeFile(Fd file, std::string name)
    : file_(std::move(file)),
      name_(std::move(name)),
      elf_(open_elf(file_)),
      frames_(elf_ ? dwarf_getcfi_elf(elf_.get()) : nullptr, dwarf_cfi_end),
      go_(elf_.get()) {
    if (!elf_) return;
    add_symbols(elf_.get(), symbols_);
    const Fd debug_file = open_debug_file(elf_.get());
    if (const auto debug = open_elf(debug_file)) add_symbols(debug.get(), symbols_);
    // Of a function's several names the last is used, and the shortest is usually the public one.
    std::ranges::sort(symbols_, {}, [](const Symbol& symbol) {
        return std::pair(symbol.start, ~symbol.name.size());
    });
    if (std::ranges::any_of(symbols_, marks_an_engine)) kind_ = CodeKind::kEngine;
    if (go_.is_present()) kind_ = CodeKind::kGo;
}

std::optional<std::uint64_t> CodeFile::address_of(std::uint64_t offset) const {
    GElf_Phdr segment{};
    for (int i = 0; elf_ && gelf_getphdr(elf_.get(), i, &segment) != nullptr; i++) {
        if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz)
            return offset - segment.p_offset + segment.p_vaddr;
    }
    return std::nullopt;
}

NamedFrame CodeFile::frame_at(std::uint64_t offset) const {
    const std::optional<std::uint64_t> address = address_of(offset);
    if (!address) return {kind_, name_, {}};
    if (const auto function = go_.function_at(*address)) return {kind_, name_, function->name};
    const Symbol* symbol = symbol_at(symbols_, *address);
    return {kind_, name_, symbol != nullptr ? symbol->name : std::string_view()};
}

std::string CodeFile::function_at(std::uint64_t offset) const {
    const std::string_view symbol = frame_at(offset).symbol;
    return symbol.empty() ? fmt::format("{}+{:#x}", name_, address_of(offset).value_or(offset))
                          : demangled(std::string(symbol));
}

unwind_rule CodeFile::rule_at(std::uint64_t offset) const {
    const std::optional<std::uint64_t> address = address_of(offset);
    if (const auto rule = address ? go_.rule_at(*address) : std::nullopt) return *rule;
    Dwarf_Frame* frame = nullptr;
    if (!frames_ || !address || dwarf_cfi_addrframe(frames_.get(), *address, &frame) != 0)
        return kByFramePointer;
    const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owned(frame, std::free);
    return rule_of(frame);
}

}  // namespace systoll
