#include "symbols/code_file.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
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

CodeFile::CodeFile(Fd file, std::string name)
    : file_(std::move(file)),
      name_(std::move(name)),
      elf_(open_elf(file_)),
      frames_(elf_ ? dwarf_getcfi_elf(elf_.get()) : nullptr, dwarf_cfi_end),
      go_(elf_.get()) {
    if (!elf_) return;
    symbols_ = symbols_of(elf_.get(), STT_FUNC);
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
