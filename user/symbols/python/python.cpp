// CPython 3.9 to 3.14.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/word_lists.h"
#include "symbols/python/line_table.h"
#include "symbols/runtime.h"

namespace systoll {
namespace {

struct PythonVersion {
    int minor;
    python_offsets at;
};

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wmissing-designated-field-initializers"
constexpr PythonVersion kPythonVersions[] = {
#include "symbols/python/offsets.inc"
};
#pragma clang diagnostic pop

constexpr int kFirstToDescribeItself = 13;
constexpr std::size_t kLargestLineTable = 1 << 20;

constexpr std::array kPythonMeanings{
    Meaning{RuntimeWork::kCollector, "gc_collect_main* _PyGC_Collect* _Py_RunGC*"},
    Meaning{RuntimeWork::kSafepoint, "stop_the_world* _PyEval_StopTheWorld*"},
    Meaning{RuntimeWork::kGil, "take_gil* drop_gil*"},
};

// From these outward, native frames say less than Python's own.
constexpr std::string_view kEvaluators =
    "_PyEval_Eval* _PyEval_Vector* _TAIL_CALL_* PyEval_EvalCode* _PyFunction_Vectorcall Py_RunMain "
    "Py_BytesMain";

Layer python_layer(std::string_view function, std::string_view file) {
    if (is_in("*-packages/*", file)) return Layer::kPackage;
    if (is_in("*/lib/python3* */lib64/python3* <frozen*", file)) return Layer::kService;
    // What pip and distributions write to start a package.
    return function == "<module>" && is_in("*/bin/*", file) ? Layer::kService : Layer::kProgram;
}

class Python final : public Runtime {
public:
    Python(int minor, bool is_free_threaded)
        : minor_(minor), kind_shift_(is_free_threaded && minor >= 14 ? 8 : 2) {}

    void tidy(Frames& frames, std::uint32_t flags) const override {
        const auto python = std::ranges::find_if(frames, [](const FrameRef& frame) {
            return !frame->file.empty() || frame == unnamed_frame();
        });
        if (python == frames.end()) return;
        auto end = std::find_if(frames.begin(), python, [](const FrameRef& frame) {
            return frame->layer == Layer::kRuntime && is_in(kEvaluators, frame->function);
        });
        end = std::remove_if(frames.begin(), end, is_stripped_machinery);
        end = frames.erase(end, python);
        static const FrameRef collector = make_frame({.function = "[garbage collection]",
                                                      .layer = Layer::kRuntime,
                                                      .work = RuntimeWork::kCollector});
        static const FrameRef gil =
            make_frame({.function = "[GIL]", .layer = Layer::kRuntime, .work = RuntimeWork::kGil});
        if ((flags & (STACK_COLLECTS_GARBAGE | STACK_AWAITS_GIL)) != 0)
            frames.insert(end, (flags & STACK_AWAITS_GIL) != 0 ? gil : collector);
    }

private:
    std::optional<Frames> read(const stack_frame& frame, const ProcessMemory& memory) override {
        const python_offsets& at = layout.python.at;
        const std::uint64_t code = frame.object;
        StackFrame named{
            text_of(word_at(&memory, code + at.code_qualified_name), kLongestName, memory)};
        named.file = text_of(word_at(&memory, code + at.code_file), kLongestPath, memory);
        named.layer = python_layer(named.function, named.file);
        const std::uint64_t table = word_at(&memory, code + at.code_lines);
        const std::uint64_t size =
            std::min<std::uint64_t>(word_at(&memory, table + at.bytes_size), kLargestLineTable);
        // A frame that has yet to run is just before its first instruction.
        const std::uint64_t instruction = std::max(0, static_cast<std::int32_t>(frame.detail));
        named.line = python_line_at(memory.read(table + at.bytes_data, size), minor_,
                                    memory.value_at<std::int32_t>(code + at.code_first_line),
                                    minor_ == 10 ? 2 * instruction : instruction);
        named.enters_with = enters_with(code, instruction, memory);
        if (named.function.empty() || python_type_of(&memory, &at, code) != PYTHON_CODE ||
            python_mark(&memory, &at, code) != frame.mark)
            return std::nullopt;
        if (named.file.empty()) named.file = "?";
        return Frames{make_frame(std::move(named))};
    }

    // Without symbols, only this tells a wait for a lock from one in SimpleQueue.get. From 3.14 on,
    // `with` makes an ordinary call.
    [[nodiscard]] bool enters_with(std::uint64_t code, std::uint64_t instruction,
                                   const ProcessMemory& memory) const {
        enum { kSetupWith = 143, kBeforeWith = 53, kBeforeWithIn13 = 2 };
        const python_offsets& at = layout.python.at;
        // Before 3.11 the instructions are in a bytes object, which follows the first line's
        // number.
        const std::uint64_t start =
            minor_ >= 11 ? code + at.code_units
                         : word_at(&memory, code + at.code_first_line + 8) + at.bytes_data;
        const int opcode =
            memory.value_at<std::uint8_t>(start + (minor_ == 10 ? 2 : 1) * instruction);
        return minor_ < 14 && opcode == (minor_ < 11   ? kSetupWith
                                         : minor_ < 13 ? kBeforeWith
                                                       : kBeforeWithIn13);
    }

    // A string that is not ASCII has a longer header.
    [[nodiscard]] std::string text_of(std::uint64_t string, std::size_t longest,
                                      const ProcessMemory& memory) const {
        enum { kKind = 7, kCompact = 8, kAscii = 16 };
        const python_offsets& at = layout.python.at;
        const std::uint32_t state =
            memory.value_at<std::uint32_t>(string + at.string_state) >> kind_shift_;
        const std::size_t unit_bytes = state & kKind;
        if (python_type_of(&memory, &at, string) != PYTHON_STRING || (state & kCompact) == 0 ||
            !std::has_single_bit(unit_bytes))
            return {};
        const std::uint64_t text = string + at.string_text +
                                   ((state & kAscii) != 0 ? 0
                                    : minor_ >= 12        ? 16
                                                          : 24);
        const std::uint64_t length =
            std::min<std::uint64_t>(word_at(&memory, string + at.string_length), longest);
        return utf8_of(memory.read(text, length * unit_bytes), unit_bytes);
    }

    int minor_;
    int kind_shift_;
};

// Before 3.11 it exports no number, but each release added functions.
int minor_version_of(const Exports& exports, const ProcessMemory& memory) {
    if (exports.contains("Py_Version")) {
        const auto version = memory.value_at<std::uint32_t>(exports.at("Py_Version").start);
        return version >> 24 == 3 ? static_cast<int>(version >> 16 & 0xff) : -1;
    }
    return exports.contains("PyModule_AddObjectRef") ? 10
           : exports.contains("PyFrame_GetCode")     ? 9
                                                     : 8;
}

std::unique_ptr<Runtime> open_python(const Exports& exports, const ProcessMemory& memory) {
    const int minor = minor_version_of(exports, memory);
    if (minor < 0) return nullptr;
    const auto* version = std::ranges::find(kPythonVersions, minor, &PythonVersion::minor);
    if (version == std::end(kPythonVersions))
        throw Error(fmt::format("Python 3.{}{} is not among 3.9 to 3.14", minor,
                                minor == 8 ? " or older" : ""));
    const std::uint64_t runtime = exported(exports, "_PyRuntime").start;
    python_offsets at = version->at;
    bool is_free_threaded = false;
    if (minor >= kFirstToDescribeItself) {
        if (memory.read(runtime, 8) != "xdebugpy") return nullptr;
        is_free_threaded = word_at(&memory, runtime + 16) != 0;
        auto fields = std::bit_cast<std::array<__u32, sizeof(at) / sizeof(__u32)>>(at);
        for (__u32& field : fields)
            field = field != 0 ? memory.value_at<__u32>(runtime + field) : 0;
        at = std::bit_cast<python_offsets>(fields);
    }
    auto python = std::make_unique<Python>(minor, is_free_threaded);
    const Symbol& loop = exported(exports, "_PyEval_EvalFrameDefault");
    python->layout.kind = RUNTIME_PYTHON;
    python->layout.python = {at, runtime, loop.start, loop.size, minor >= 12 ? 1U : 0U};
    return python;
}

}  // namespace

const Language kPython{"_PyEval_EvalFrameDefault",
                       "_PyEval_EvalFrameDefault _PyRuntime Py_Version "
                       "PyModule_AddObjectRef PyFrame_GetCode",
                       kPythonMeanings, open_python};

}  // namespace systoll
