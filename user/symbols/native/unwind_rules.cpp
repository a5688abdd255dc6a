#include "symbols/native/unwind_rules.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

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
    // Linkers describe all the stubs that lead to other files by one expression of this length.
    constexpr std::size_t kLinkageSteps = 9;
    unwind_rule rule{UNWIND_IMPOSSIBLE, 0, 0, 0};
    const Saved caller = find_register(frame, dwarf_frame_info(frame, nullptr, nullptr, nullptr),
                                       rule.return_offset);
    if (caller == Saved::kUndefined) return {UNWIND_OUTERMOST, 0, 0, 0};
    Dwarf_Op* steps = nullptr;
    std::size_t count = 0;
    if (caller == Saved::kElsewhere || dwarf_frame_cfa(frame, &steps, &count) != 0) return rule;
    if (count == kLinkageSteps) return leaf_rule();
    if (count != 1 || steps[0].atom != DW_OP_bregx) return rule;
    if (steps[0].number == kStackPointer) rule.kind = UNWIND_FROM_SP;
    if (steps[0].number == kFramePointer) rule.kind = UNWIND_FROM_FP;
    rule.frame_offset = static_cast<__s32>(steps[0].number2);
    find_register(frame, kFramePointer, rule.fp_offset);
    // After `pop`, the description still has the place that the register was saved in.
    if (rule.kind == UNWIND_FROM_SP && rule.frame_offset + rule.fp_offset < 0) rule.fp_offset = 0;
    return rule;
}

}  // namespace

CallFrameInfo::CallFrameInfo(Elf* elf)
    : frames_(elf != nullptr && gelf_getclass(elf) == ELFCLASS64 ? dwarf_getcfi_elf(elf) : nullptr,
              dwarf_cfi_end) {}

std::optional<RuleUntil> CallFrameInfo::rule_at(std::uint64_t address) const {
    Dwarf_Frame* frame = nullptr;
    if (!frames_ || dwarf_cfi_addrframe(frames_.get(), address, &frame) != 0) return std::nullopt;
    const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owned(frame, std::free);
    Dwarf_Addr end = 0;
    dwarf_frame_info(frame, nullptr, &end, nullptr);
    return RuleUntil{rule_of(frame), end};
}

}  // namespace systoll
