#include "symbols/jvm/vm_structs.h"

#include "base/error.h"
#include "base/word_lists.h"

namespace systoll {
namespace {

constexpr std::size_t kMostEntries = 4096;
constexpr std::size_t kLongestEntryName = 48;
constexpr std::string_view kWantedTypes =
    "Abstract_VM_Version AbstractInterpreter CodeBlob CodeCache CodeHeap CompiledMethod "
    "ConstMethod "
    "ConstantPool GrowableArray* HeapBlock* InstanceKlass Klass Method PcDesc StubQueue Symbol "
    "VirtualSpace nmethod";

}  // namespace

VmStructs::VmStructs(const Exports& exports, const ProcessMemory& memory) {
    const auto variable = [&](const std::string& name) {
        return word_at(&memory, exported(exports, "gHotSpotVM" + name).start);
    };
    std::map<std::uint64_t, std::string> texts;
    const auto text_at = [&](std::uint64_t field) {
        const std::uint64_t address = word_at(&memory, field);
        const auto [text, is_new] = texts.try_emplace(address);
        if (is_new) text->second = memory.read(address, kLongestEntryName);
        return text->second.substr(0, text->second.find('\0'));
    };
    // Each table ends at an entry that has no type.
    const auto for_each_entry = [&](const std::string& table, const auto& visit) {
        const std::uint64_t stride = variable(table + "EntryArrayStride");
        const std::uint64_t type_name = variable(table + "EntryTypeNameOffset");
        std::uint64_t entry = variable(table + 's');
        for (std::size_t count = 0; count < kMostEntries; count++, entry += stride) {
            const std::string type = text_at(entry + type_name);
            if (type.empty()) break;
            if (is_in(kWantedTypes, type)) visit(entry, type);
        }
    };
    const std::uint64_t field_name = variable("StructEntryFieldNameOffset");
    const std::uint64_t offset = variable("StructEntryOffsetOffset");
    const std::uint64_t address = variable("StructEntryAddressOffset");
    for_each_entry("Struct", [&](std::uint64_t entry, const std::string& type) {
        values_[type + "::" + text_at(entry + field_name)] =
            word_at(&memory, entry + offset) + word_at(&memory, entry + address);
    });
    const std::uint64_t size = variable("TypeEntrySizeOffset");
    for_each_entry("Type", [&](std::uint64_t entry, const std::string& type) {
        values_[type] = word_at(&memory, entry + size);
    });
}

std::uint64_t VmStructs::operator[](const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) throw Error("its JVM does not describe " + name);
    return found->second;
}

}  // namespace systoll
