// HotSpot 17 to 21.
#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/word_lists.h"
#include "symbols/jvm/vm_structs.h"
#include "symbols/runtime.h"

namespace systoll {
namespace {

constexpr int kOldestJvm = 17;
constexpr int kNewestJvm = 21;
constexpr std::size_t kDeepestScope = 64;
constexpr std::uint32_t kLargestPlaces = 1 << 18;
constexpr std::size_t kMostKept = 8192;

constexpr std::array kJvmMeanings{
    Meaning{RuntimeWork::kScheduler, "VMThread::wait_for_operation*"},
    Meaning{
        RuntimeWork::kCollector,
        "GangWorker::* WorkerThread::run* ConcurrentGCThread::run* VM_G1* VM_Gen* VM_ParallelGC* "
        "VM_GC_* VM_CollectFor* VM_Z* VM_X* VM_Shenandoah* *::do_collection* *::mem_allocate_work* "
        "*Heap::collect(*"},
    Meaning{RuntimeWork::kCompiler, "CompileBroker::compiler_thread_loop* Deoptimization::*"},
    Meaning{RuntimeWork::kSafepoint,
            "SafepointSynchronize::* SafepointMechanism::process* VMThread::execute* "
            "VMThread::evaluate_operation*"},
};

Layer java_layer(std::string_view name) {
    if (is_in("*$$Lambda* java.lang.invoke.* jdk.internal.reflect.*", name)) return Layer::kRuntime;
    return is_in("java.* javax.* jdk.* sun.* com.sun.* kotlin.* scala.*", name) ? Layer::kService
                                                                                : Layer::kProgram;
}

// HotSpot's UNSIGNED5, which since 20 leaves out the byte 0.
std::uint32_t take_unsigned5(std::string_view& bytes, bool leaves_out_zero) {
    const std::uint32_t least = leaves_out_zero ? 1 : 0;
    std::uint32_t value = 0;
    for (int shift = 0; shift <= 24 && !bytes.empty(); shift += 6) {
        const auto byte = static_cast<std::uint8_t>(bytes.front());
        bytes.remove_prefix(1);
        value += (byte - least) << shift;
        if (byte < 192) break;
    }
    return value;
}

class Jvm final : public Runtime {
public:
    Jvm(const VmStructs& vm, int version)
        : version_(version),
          blob_name_(vm["CodeBlob::_name"]),
          block_is_used_(vm["HeapBlock::Header::_used"] - vm["HeapBlock"]),
          method_(vm["CompiledMethod::_method"]),
          scopes_(vm["CompiledMethod::_scopes_data_begin"]),
          places_(vm["nmethod::_scopes_pcs_offset"]),
          places_end_(vm["nmethod::_dependencies_offset"]),
          metadata_(vm["nmethod::_metadata_offset"]),
          place_size_(std::max<std::uint64_t>(1, vm["PcDesc"])),
          place_pc_(vm["PcDesc::_pc_offset"]),
          place_scope_(vm["PcDesc::_scope_decode_offset"]),
          symbol_length_(vm["Symbol::_length"]),
          symbol_text_(vm["Symbol::_body"]),
          class_pool_(vm["InstanceKlass::_constants"]) {}

private:
    // What is known of one nmethod. A stub has no method.
    struct Compilation {
        std::uint64_t code = 0;
        std::uint64_t method = 0;
        std::vector<std::pair<std::int64_t, std::uint32_t>> scopes;  // by their places in the code
    };

    std::optional<Frames> read(const stack_frame& frame, const ProcessMemory& memory) override {
        if (frame.kind == FRAME_JVM_METHOD) {
            // A method that is being entered has no frame yet.
            if (frame.mark == 0) return Frames();
            const FrameRef named = name_method(frame.object, memory);
            return named && jvm_mark(&memory, &layout.jvm, frame.object) == frame.mark
                       ? std::optional(Frames{named})
                       : std::nullopt;
        }
        if (compilations_.size() + named_scopes_.size() > kMostKept) {
            compilations_.clear();
            named_scopes_.clear();
        }
        return name_compiled(frame, memory);
    }

    // A loop has many addresses and few scopes, so most need no reading.
    std::optional<Frames> name_compiled(const stack_frame& frame, const ProcessMemory& memory) {
        const auto is_still_there = [&] {
            return memory.value_at<std::uint32_t>(frame.object + layout.jvm.nmethod_compile_id) ==
                       frame.mark &&
                   memory.value_at<std::uint8_t>(frame.object + block_is_used_) != 0;
        };
        const std::uint64_t id = mix(frame.object, frame.mark);
        if (!compilations_.contains(id)) {
            Compilation compilation = read_compilation(frame.object, memory);
            if (!is_still_there()) return std::nullopt;
            compilations_[id] = std::move(compilation);
        }
        const Compilation& compilation = compilations_[id];
        if (compilation.method == 0) return Frames();
        const std::uint32_t scope = scope_at(compilation, frame);
        if (const auto known = named_scopes_.find(mix(id, scope)); known != named_scopes_.end())
            return known->second;
        Frames frames;
        for (const std::uint64_t method :
             methods_in(scope, frame.object, compilation.method, memory)) {
            const Frames& named = name(
                {0, method, jvm_mark(&memory, &layout.jvm, method), FRAME_JVM_METHOD, 0}, memory);
            frames.push_back(named.empty() ? unnamed_frame() : named[0]);
        }
        if (!is_still_there() || std::ranges::count(frames, unnamed_frame()) > 0)
            return std::nullopt;
        return named_scopes_[mix(id, scope)] = frames;
    }

    [[nodiscard]] Compilation read_compilation(std::uint64_t blob,
                                               const ProcessMemory& memory) const {
        const std::string kind = memory.read(word_at(&memory, blob + blob_name_), 8);
        if (!kind.starts_with("nmethod") && kind != "native n") return {};
        Compilation compilation{
            word_at(&memory, blob + layout.jvm.blob_code), word_at(&memory, blob + method_), {}};
        const auto first = memory.value_at<std::uint32_t>(blob + places_);
        const std::string table = memory.read(
            blob + first,
            std::min(memory.value_at<std::uint32_t>(blob + places_end_) - first, kLargestPlaces));
        const auto number_at = [&](std::size_t place) {
            std::int32_t number = 0;
            if (place < table.size())
                table.copy(reinterpret_cast<char*>(&number), sizeof(number), place);
            return number;
        };
        for (std::size_t place = 0; table.size() - place >= place_size_; place += place_size_)
            compilation.scopes.emplace_back(number_at(place + place_pc_),
                                            number_at(place + place_scope_));
        return compilation;
    }

    // The compiler describes the places of calls and safepoints. Code that was interrupted between
    // those goes by the next.
    static std::uint32_t scope_at(const Compilation& compilation, const stack_frame& frame) {
        const bool is_interrupted = frame.detail != 0;
        const auto pc =
            static_cast<std::int64_t>(frame.address - compilation.code + (is_interrupted ? 1 : 0));
        const auto next = std::ranges::lower_bound(compilation.scopes, std::pair(pc, 0U));
        return next != compilation.scopes.end() && (is_interrupted || next->first == pc)
                   ? next->second
                   : 0;
    }

    // The innermost first. A scope begins with the place of its caller's, and its method's number.
    [[nodiscard]] std::vector<std::uint64_t> methods_in(std::uint32_t scope, std::uint64_t blob,
                                                        std::uint64_t outermost,
                                                        const ProcessMemory& memory) const {
        const std::uint64_t scopes = word_at(&memory, blob + scopes_);
        const std::uint64_t metadata = blob + memory.value_at<std::uint32_t>(blob + metadata_);
        std::vector<std::uint64_t> methods;
        while (scope != 0 && methods.size() < kDeepestScope) {
            const std::string bytes = memory.read(scopes + scope, 10);
            std::string_view rest = bytes;
            scope = take_unsigned5(rest, version_ >= 20);
            methods.push_back(word_at(
                &memory, metadata + 8 * (std::uint64_t{take_unsigned5(rest, version_ >= 20)} - 1)));
        }
        return !methods.empty() && methods.back() == outermost ? methods : std::vector{outermost};
    }

    // Null unless it is a method: its class has to lead back to its constant pool.
    [[nodiscard]] FrameRef name_method(std::uint64_t method, const ProcessMemory& memory) const {
        const jvm_layout& at = layout.jvm;
        const std::uint64_t pool =
            word_at(&memory, word_at(&memory, method + at.method_const) + at.const_pool);
        if (pool == 0 ||
            word_at(&memory, word_at(&memory, pool + at.pool_class) + class_pool_) != pool)
            return nullptr;
        const auto text_of = [&](std::uint64_t symbol) {
            return memory.read(
                symbol + symbol_text_,
                std::min<std::size_t>(memory.value_at<std::uint16_t>(symbol + symbol_length_),
                                      kLongestName));
        };
        const jvm_symbols symbols = jvm_symbols_of(&memory, &at, method);
        std::string name = text_of(symbols.class_name);
        const std::string own_name = text_of(symbols.method_name);
        if (name.empty() || own_name.empty()) return nullptr;
        // A hidden class has its address in its name.
        name = name.substr(0, name.find("+0x")) + '.' + own_name;
        std::ranges::replace(name, '/', '.');
        return make_frame({name, java_layer(name)});
    }

    int version_;
    std::uint64_t blob_name_, block_is_used_, method_, scopes_, places_, places_end_, metadata_;
    std::uint64_t place_size_, place_pc_, place_scope_, symbol_length_, symbol_text_, class_pool_;
    std::unordered_map<std::uint64_t, Compilation> compilations_;
    std::unordered_map<std::uint64_t, Frames> named_scopes_;
};

// Returns whether they have all been made: the interpreter comes after them.
bool find_code(const VmStructs& vm, const ProcessMemory& memory, jvm_layout& layout) {
    const auto word = [&](std::uint64_t address) { return word_at(&memory, address); };
    const std::uint64_t interpreter = word(vm["AbstractInterpreter::_code"]);
    layout.interpreter_start = word(interpreter + vm["StubQueue::_stub_buffer"]);
    layout.interpreter_size =
        memory.value_at<std::uint32_t>(interpreter + vm["StubQueue::_buffer_limit"]);
    const std::uint64_t heaps = word(vm["CodeCache::_heaps"]);
    const auto count = memory.value_at<std::uint32_t>(heaps + vm["GrowableArrayBase::_len"]);
    for (std::uint64_t i = 0; i < std::min<std::uint32_t>(count, JVM_CODE_HEAPS); i++) {
        const std::uint64_t heap = word(word(heaps + vm["GrowableArray<int>::_data"]) + 8 * i);
        const std::uint64_t start =
            word(heap + vm["CodeHeap::_memory"] + vm["VirtualSpace::_low_boundary"]);
        layout.heaps[i] = {
            start,
            word(heap + vm["CodeHeap::_memory"] + vm["VirtualSpace::_high_boundary"]) - start,
            word(heap + vm["CodeHeap::_segmap"] + vm["VirtualSpace::_low_boundary"]),
            memory.value_at<std::uint32_t>(heap + vm["CodeHeap::_log2_segment_size"])};
    }
    // Its limit shrinks once it has been generated, which is before any Java runs.
    return layout.interpreter_size > 0 &&
           memory.value_at<std::uint32_t>(interpreter + vm["StubQueue::_queue_end"]) ==
               layout.interpreter_size;
}

std::unique_ptr<Runtime> open_jvm(const Exports& exports, const ProcessMemory& memory) {
    const VmStructs vm(exports, memory);
    if (vm.is_empty()) return nullptr;
    const int version = memory.value_at<int>(vm["Abstract_VM_Version::_vm_major_version"]);
    if (version < kOldestJvm || version > kNewestJvm)
        throw Error(fmt::format("Java {} is not among {} to {}", version, kOldestJvm, kNewestJvm));
    auto jvm = std::make_unique<Jvm>(vm, version);
    jvm->layout.kind = RUNTIME_JVM;
    jvm_layout& at = jvm->layout.jvm = {};
    at.block_blob = vm["HeapBlock"];
    at.blob_frame_size = vm["CodeBlob::_frame_size"];
    at.blob_frame_complete = vm["CodeBlob::_frame_complete_offset"];
    at.blob_code = vm["CodeBlob::_code_begin"];
    at.nmethod_compile_id = vm["nmethod::_compile_id"];
    at.nmethod_verified_entry = vm["nmethod::_verified_entry_point"];
    at.method_const = vm["Method::_constMethod"];
    at.const_pool = vm["ConstMethod::_constants"];
    at.const_name_index = vm["ConstMethod::_name_index"];
    at.pool_class = vm["ConstantPool::_pool_holder"];
    at.pool_entries = vm["ConstantPool"];
    at.class_name = vm["Klass::_name"];
    return find_code(vm, memory, at) ? std::move(jvm) : nullptr;
}

}  // namespace

const Language kJvm{"gHotSpotVMStructs", "gHotSpotVMStruct* gHotSpotVMType*", kJvmMeanings,
                    open_jvm};

}  // namespace systoll
