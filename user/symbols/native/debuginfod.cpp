#include "symbols/native/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fcntl.h>

#include <csignal>
#include <future>
#include <mutex>

#include "base/error.h"
#include "symbols/native/code_file.h"

namespace systoll {
namespace {

constexpr std::size_t kMostFetched = 256;
constexpr int kSignalPollMs = 500;

struct DebugFile {
    Fd file;
    FunctionIndex functions;
};

// The library brings an HTTP client and TLS with it, so it is loaded only when it is wanted.
void* client_library() {
    static void* const library = [] {
        const char* urls = secure_getenv(DEBUGINFOD_URLS_ENV_VAR);
        if (urls == nullptr || *urls == 0) return static_cast<void*>(nullptr);
        void* opened = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
        if (opened == nullptr)
            notify("warning: DEBUGINFOD_URLS is set, but " DEBUGINFOD_SONAME
                   " cannot be loaded; install libdebuginfod1");
        return opened;
    }();
    return library;
}

// One at a time, since the library's clients share variables and a cache with no lock.
DebugFile fetch(const std::string& build_id) {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
#define IMPORT(name) reinterpret_cast<decltype(&(name))>(dlsym(client_library(), #name))
    DebugFile debug;
    const std::unique_ptr<debuginfod_client, decltype(&debuginfod_end)> client(
        IMPORT(debuginfod_begin)(), IMPORT(debuginfod_end));
    if (!client) return debug;
    const int fd = IMPORT(debuginfod_find_debuginfo)(
        client.get(), reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, nullptr);
#undef IMPORT
    debug.file = Fd(std::max(fd, -1));
    if (const ElfFile elf = open_elf(debug.file); build_id_of(elf.get()) == build_id)
        debug.functions.add_symbols(elf.get());
    debug.functions.sort();
    return debug;
}

// A trace blocks these signals, and reads them in its own time.
bool is_told_to_end() {
    sigset_t pending{};
    sigpending(&pending);
    return std::ranges::any_of(std::array{SIGINT, SIGTERM, SIGHUP},
                               [&](int number) { return sigismember(&pending, number) == 1; });
}

const DebugFile* debug_file_of(const std::string& build_id, bool waits) {
    static std::mutex mutex;
    static auto& files = *new std::map<std::string, std::shared_future<DebugFile>>;
    const std::scoped_lock lock(mutex);
    if (!files.contains(build_id)) {
        if (files.size() >= kMostFetched) return nullptr;
        // Taking its result joins the thread, whose end must not race with the libraries' exit.
        files[build_id] = std::async(std::launch::async, fetch, build_id);
    }
    const std::shared_future<DebugFile>& file = files.at(build_id);
    const auto is_ready_in = [&](int ms) {
        return file.wait_for(std::chrono::milliseconds(ms)) == std::future_status::ready;
    };
    static bool has_told = false;
    while (waits && !is_ready_in(kSignalPollMs) && !is_told_to_end()) {
        if (!std::exchange(has_told, true)) notify("waiting for debuginfod");
    }
    return is_ready_in(0) ? &file.get() : nullptr;
}

}  // namespace

StackRef with_fetched_names(const StackRef& stack, Call call, bool waits) {
    const auto is_stripped = [](const FrameRef& frame) { return !frame->build_id.empty(); };
    if (std::ranges::none_of(stack->frames, is_stripped) || client_library() == nullptr)
        return stack;
    std::vector<FrameRef> frames = stack->frames;
    for (FrameRef& frame : frames) {
        const DebugFile* debug =
            is_stripped(frame) ? debug_file_of(frame->build_id, waits) : nullptr;
        const FunctionIndex::Entry* function =
            debug != nullptr ? debug->functions.find(frame->address) : nullptr;
        if (function == nullptr) continue;
        const std::string file = frame->function.substr(0, frame->function.rfind('+'));
        const std::string symbol = debug->functions.name_of(*function, debug->file);
        StackFrame named = frame_of_symbol({CodeKind::kNative, file, symbol}, call, nullptr);
        if (frame->layer != Layer::kStub) named.layer = std::min(named.layer, frame->layer);
        frame = make_frame(std::move(named));
    }
    return make_stack(std::move(frames), stack->is_cut);
}

}  // namespace systoll
