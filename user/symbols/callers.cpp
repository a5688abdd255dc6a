#include "symbols/callers.h"

#include <algorithm>
#include <string>

#include "base/text.h"
#include "base/word_lists.h"

namespace systoll {
namespace {

constexpr std::string_view kCLibraryFiles =
    "libc.so* libc-* libm.so* libm-* libmvec* libpthread* librt.so* libdl.so* ld-musl* ld-linux* "
    "ld-2.* libaio.so* "
    "liburing.so* linux-vdso.so*";
constexpr std::string_view kRuntimeFiles =
    "libstdc++.so* libc++.so* libc++abi.so* libgcc_s.so* libstd-* libuv.so* "
    "libjvm.so libjava.so libjli.so libjimage.so libnio.so libnet.so libzip.so";
// Where the engine is a shared library, these hold little but a main that starts it.
constexpr std::string_view kLauncherFiles = "node nodejs java python python3*";
// The C library in a static program, with leading underscores left off.
constexpr std::string_view kCLibraryFunctions =
    "libc_* GI_* IO_file_* IO_new_* IO_do_write IO_default_* IO_flush_* IO_cleanup IO_getline* "
    "new_do_write overflow uflow underflow stdio_* stdout_write fwritex fwrite fwrite_unlocked "
    "fread fread_unlocked fflush fflush_unlocked fputs fputc putc putchar puts fgets fgetc getc "
    "getchar getline getdelim fopen fopen64 fclose fseek printf fprintf dprintf vfprintf* "
    "printf_chk fprintf_chk printf_buffer* buffered_vfprintf run_exit_handlers exit "
    "malloc calloc realloc free cfree int_malloc int_free* int_realloc malloc_consolidate "
    "unlink_chunk* tcache_* "
    "memcpy memmove memset memcmp memchr strlen strcmp strchr qsort qsort_r msort_with_tmp* "
    "ieee754_* branred";
// glibc's variants of a function for each kind of CPU.
constexpr std::string_view kCpuVariants = "*_sse2* *_sse4* *_ssse3* *_avx* *_evex* *_erms* *_fma*";
constexpr std::string_view kEntryPoints = "_start _start_c start_thread clone clone3 __clone*";
constexpr std::string_view kRuntimeFunctions =
    "uv_* Builtins_* _ZN2v8* _ZNK2v8* _ZN9__gnu_cxx* __cxa_* execute_native_thread_routine "
    "__rust_* __rdl_*";
// The compiler puts a lambda's body into these templates of the C++ library.
constexpr std::string_view kLambdaHolders =
    "*_Function_handler* *_State_impl* *__thread_proxy* *__function6__func*";

constexpr std::string_view kGoStubs =
    "syscall.* internal/syscall/* runtime/internal/syscall.* internal/runtime/syscall* "
    "*golang.org/x/sys/unix.* runtime.usleep runtime.osyield runtime.epoll* runtime.write1 "
    "runtime.closefd *._Cfunc_* *._C2func_* _cgo_*";
constexpr std::string_view kGoRuntime = "runtime.* internal/* os.* io.* bufio.* fmt.* net.* sync.*";
// These have no package in their names.
constexpr std::string_view kGoAssembly =
    "aeshashbody cmpbody countbody indexbody indexbytebody memeqbody gcWriteBarrier gogo callRet "
    "gosave_systemstack_switch p256* type:* type..* go:*";
// A module's path need not have a dot, so only the names tell the standard library from it.
constexpr std::string_view kGoLibrary =
    "archive bytes compress container context crypto database debug embed encoding errors expvar "
    "flag go hash html image index io iter log maps math mime net os path plugin reflect regexp "
    "runtime slices sort strconv strings sync testing text time unicode unique vendor";

constexpr std::string_view kJitMachinery =
    "Interpreter StubRoutines* call_stub I2C/C2I* vtable* itable* Builtin:* BytecodeHandler:* "
    "Stub:* Handler:*";
constexpr std::string_view kJavaLibrary =
    "java.* javax.* jdk.* sun.* com.sun.* Ljava/* Ljavax/* Ljdk/* Lsun/* Lcom/sun/*";

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

std::string_view before(std::string_view text, std::string_view any_of) {
    return text.substr(0, text.find_first_of(any_of));
}

// The text from its first character that is not one of these.
std::string_view past(std::string_view text, std::string_view any_of) {
    return text.substr(std::min(text.find_first_not_of(any_of), text.size()));
}

// read, __libc_read, __read_nocancel and so on.
bool is_wrapper(std::string_view symbol, std::string_view syscall) {
    const std::string name = lowercase(std::string(symbol));
    if (syscall.empty()) return false;
    return (name.starts_with("__") && contains(name, syscall)) || name == syscall ||
           name + "64" == syscall || name == std::string(syscall) + "64" || name == "syscall" ||
           contains(name, "syscall_cancel") || contains(name, "syscall.");
}

// The mangled name is used because a demangled template begins with its return type.
bool is_cpp_library(std::string_view symbol) {
    if (!symbol.starts_with("_Z")) return false;
    // St is std::, and the others are short for its strings and streams.
    return is_in("St* Sa* Sb* Ss* Si* So* Sd*", past(symbol.substr(2), "ZNVKRO")) &&
           !is_in(kLambdaHolders, symbol);
}

// The first crate that a symbol names is the one whose code it is.
bool is_rust_library(std::string_view symbol) {
    if (symbol.starts_with("_R")) {
        // A crate is Cs, a hash, an underscore and its name.
        const std::size_t name = symbol.find('_', symbol.find("Cs"));
        return name != std::string_view::npos &&
               is_in("_3std* _4core* _5alloc* _7___rustc*", symbol.substr(name));
    }
    // The older scheme is that of C++, with a hash as the last part.
    if (!symbol.starts_with("_ZN") || !contains(symbol, "17h")) return false;
    if (is_in("_ZN3std* _ZN4core* _ZN5alloc*", symbol)) return true;
    // <&std::fs::File as std::io::Write> is _$LT$$RF$std..fs..File$u20$as$u20$std..io..Write$GT$.
    const std::string_view head = symbol.substr(0, symbol.find(".."));
    return is_in("std core alloc", head.substr(head.rfind('$') + 1));
}

Layer native_layer(const NamedFrame& frame, std::string_view syscall) {
    const std::string_view symbol = frame.symbol;
    if (is_wrapper(symbol, syscall) || is_in(kEntryPoints, symbol)) return Layer::kStub;
    if (frame.kind != CodeKind::kEngine && is_in(kLauncherFiles, frame.file) &&
        (symbol.empty() || symbol == "main"))
        return Layer::kStub;
    if (is_in(kCLibraryFiles, frame.file) || is_in(kCLibraryFunctions, past(symbol, "_")) ||
        (symbol.starts_with("__") && is_in(kCpuVariants, symbol)))
        return Layer::kCLibrary;
    if (frame.kind == CodeKind::kEngine || is_in(kRuntimeFiles, frame.file))
        return is_in("_ZN4node* Java_*", symbol) ? Layer::kService : Layer::kRuntime;
    // Python's extension modules. The standard library's begin with an underscore, as a rule.
    if (contains(frame.file, ".cpython-3"))
        return is_in("_* select.* fcntl.* math.* zlib.* binascii.* mmap.*", frame.file)
                   ? Layer::kRuntime
                   : Layer::kPackage;
    return is_in(kRuntimeFunctions, symbol) || is_cpp_library(symbol) || is_rust_library(symbol)
               ? Layer::kRuntime
               : Layer::kProgram;
}

Layer go_layer(std::string_view name, std::string_view syscall) {
    if (is_in(kGoStubs, name) || name == "runtime." + std::string(syscall)) return Layer::kStub;
    if (is_in(kGoRuntime, name)) return Layer::kRuntime;
    // A path that begins with a domain, such as go.uber.org/zap, is never the standard library's.
    const std::string_view path = before(name, "([");
    const std::string_view root = before(path, contains(path, "/") ? "/" : ".");
    return is_in(kGoLibrary, root) ? Layer::kService : Layer::kProgram;
}

Layer jit_layer(std::string_view name) {
    // HotSpot writes "int java.io.FileInputStream.read(byte[])".
    const std::string_view head = before(name, "(");
    if (is_in(kJavaLibrary, head.substr(head.rfind(' ') + 1))) return Layer::kService;
    // V8 writes "JS:*writeSync node:fs:917:19", and CPython "py::run:/usr/lib/python3.12/pdb.py".
    if (contains(name, " node:")) return Layer::kService;
    if (name.starts_with("py::") && is_in("*/lib/python3* *:<frozen*", name) &&
        !contains(name, "-packages/"))
        return Layer::kService;
    return name.empty() || is_in(kJitMachinery, name) ? Layer::kRuntime : Layer::kProgram;
}

}  // namespace

Layer layer_of(const NamedFrame& frame, std::string_view syscall) {
    if (frame.kind == CodeKind::kJit) return jit_layer(frame.symbol);
    if (frame.kind == CodeKind::kGo && is_in(kGoAssembly, frame.symbol)) return Layer::kRuntime;
    // With cgo, a Go program has C functions too, whose names have no package.
    if (frame.kind == CodeKind::kGo && is_in("*.* _cgo_*", frame.symbol))
        return go_layer(frame.symbol, syscall);
    return native_layer(frame, syscall);
}

}  // namespace systoll
