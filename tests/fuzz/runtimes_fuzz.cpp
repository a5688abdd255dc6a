// Plays a process whose memory holds any bytes, for each language's Runtime and for a copy of its
// code.
#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "symbols/native/code_file.h"
#include "symbols/native/mapped_elf.h"

namespace systoll {
namespace {

constexpr std::uint64_t kTableStart = 1ULL << 40;
constexpr const char* kExportNames =
    "Py_Version _PyRuntime _PyEval_EvalFrameDefault "
    "_ZN2v88internal7Version6major_E _ZN2v88internal7Version6minor_E";
constexpr const char* kV8Names =
    "TaggedSize off_fp_context off_fp_function class_Map__instance_type__ "
    "class_JSFunction__shared__ "
    "class_SharedFunctionInfo__name_or_scope_info__ class_SharedFunctionInfo__script_ "
    "class_SharedFunctionInfo__flags__ class_Script__name__ class_Script__source__ "
    "class_Script__line_ends__ "
    "type_SharedFunctionInfo__ type_Script__ type_ScopeInfo__ type_Code__ type_InstructionStream__ "
    "class_Code__instruction_start__ class_InstructionStream__instruction_start__ "
    "scopeinfo_idx_ncontextlocals scopeinfo_idx_first_vars";
constexpr const char* kJvmFields =
    "Abstract_VM_Version._vm_major_version AbstractInterpreter._code StubQueue._stub_buffer "
    "StubQueue._buffer_limit StubQueue._queue_end CodeCache._heaps GrowableArrayBase._len "
    "GrowableArray<int>._data CodeHeap._memory CodeHeap._segmap CodeHeap._log2_segment_size "
    "VirtualSpace._low_boundary VirtualSpace._high_boundary HeapBlock.none HeapBlock::Header._used "
    "CodeBlob._name CodeBlob._frame_size CodeBlob._frame_complete_offset CodeBlob._code_begin "
    "CompiledMethod._method CompiledMethod._scopes_data_begin nmethod._scopes_pcs_offset "
    "nmethod._dependencies_offset nmethod._metadata_offset nmethod._compile_id "
    "nmethod._verified_entry_point "
    "PcDesc._pc_offset PcDesc._scope_decode_offset Symbol._length Symbol._body "
    "InstanceKlass._constants "
    "Method._constMethod ConstMethod._constants ConstMethod._name_index ConstantPool._pool_holder "
    "Klass._name";

// Each address takes the next bytes of the input when it is first read, so every field that is
// tested is within the fuzzer's reach. Above kTableStart is a JVM's description of itself.
class FuzzedMemory final : public ProcessMemory {
public:
    FuzzedMemory(std::string_view input, std::string_view table) : input_(input), table_(table) {}

    [[nodiscard]] std::string read(std::uint64_t address, std::size_t size) const override {
        if (size <= table_.size() && address - kTableStart <= table_.size() - size)
            return std::string(table_.substr(address - kTableStart, size));
        std::string& known = known_[address];
        if (known.size() + input_.size() < size) return {};
        const std::size_t more = size - std::min(size, known.size());
        known += input_.substr(0, more);
        input_.remove_prefix(more);
        return known.substr(0, size);
    }

private:
    mutable std::string_view input_;
    std::string_view table_;
    mutable std::map<std::uint64_t, std::string> known_;
};

struct Description {
    Exports exports;
    std::string table = std::string(1 << 14, 0);

    Description() {
        std::uint64_t end = 0;
        const auto add = [&](std::initializer_list<std::uint64_t> words) {
            std::memcpy(&table[end], words.begin(), 8 * words.size());
            return kTableStart + std::exchange(end, end + 8 * words.size());
        };
        std::uint64_t texts = table.size() / 2;
        const auto text = [&](const std::string& name) {
            name.copy(&table[texts], name.size());
            return kTableStart + std::exchange(texts, texts + name.size() + 1);
        };
        for (const std::string& field : split(kJvmFields, " "))
            add({text(split(field, ".")[0]), text(split(field, ".")[1]), 16 + end / 4, 0});
        add({0, 0, 0, 0});
        for (const auto& [name, value] : {std::pair("Structs", kTableStart),
                                          {"Types", kTableStart},
                                          {"StructEntryArrayStride", 32},
                                          {"TypeEntryArrayStride", 32},
                                          {"StructEntryTypeNameOffset", 0},
                                          {"TypeEntryTypeNameOffset", 0},
                                          {"StructEntryFieldNameOffset", 8},
                                          {"StructEntryOffsetOffset", 16},
                                          {"TypeEntrySizeOffset", 16},
                                          {"StructEntryAddressOffset", 24}})
            exports[std::string("gHotSpotVM") + name] = {add({value}), 8, ""};
        for (const std::string& name : split(kExportNames, " "))
            exports[name] = {exports.size() << 16, 8, ""};
        for (const std::string& name : split(kV8Names, " "))
            exports["v8dbg_" + name] = {exports.size() << 16, 4, ""};
    }
};

void play(std::string_view input) {
    static const Description description;
    const FuzzedMemory memory(input, description.table);
    const auto choice = memory.value_at<std::uint8_t>(0);
    if (choice == UINT8_MAX) {
        CodeFile file("mapped", [&] { return copy_mapped_elf(memory, 0x11000, 0x1000); });
        Runtime::Frames frames;
        file.add_frames(0x1000, CALL_NONE, false, frames);
        file.rules_in(0x1000, 0x1100);
        return;
    }
    const std::unique_ptr<Runtime> runtime =
        kLanguages.at(choice % kLanguages.size())->open(description.exports, memory);
    if (!runtime) return;
    const runtime_layout& layout = runtime->layout;
    stack_frame frame{memory.value_at<std::uint16_t>(1), 0x7001, 0, FRAME_JVM_COMPILED,
                      memory.value_at<std::uint8_t>(2)};
    // The probes would have sent the mark that is there.
    if (layout.kind == RUNTIME_PYTHON) {
        frame.kind = FRAME_PYTHON;
        frame.mark = python_mark(&memory, &layout.python.at, frame.object);
    } else if (layout.kind == RUNTIME_V8) {
        frame.kind = FRAME_V8;
        frame.mark = v8_mark(&memory, &layout.v8, frame.object);
    } else if (choice >= 128) {
        frame.kind = FRAME_JVM_METHOD;
        frame.mark = jvm_mark(&memory, &layout.jvm, frame.object);
    }
    Runtime::Frames frames = runtime->name(frame, memory);
    runtime->tidy(frames, choice);
    for (const FrameRef& each : frames) {
        if (each->text().size() > 8 * (kLongestName + kLongestPath)) std::abort();
    }
}

}  // namespace
}  // namespace systoll

// A refusal is an Error; anything else that escapes is a defect.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    try {
        systoll::play({reinterpret_cast<const char*>(data), size});
    } catch (const systoll::Error&) {
        return 0;
    }
    return 0;
}
