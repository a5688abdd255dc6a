#include "symbols/callers.h"

#include <gtest/gtest.h>

#include "symbols/native/demangle.h"

namespace systoll {
namespace {

void expect_layer(Layer layer, CodeKind kind, const char* file,
                  std::initializer_list<const char*> symbols) {
    for (const char* symbol : symbols)
        EXPECT_EQ(layer_of({kind, file, symbol}, "write"), layer) << file << " " << symbol;
}

TEST(Callers, GoIsToldByItsPackage) {
    const auto expect = [](Layer layer, std::initializer_list<const char*> symbols) {
        expect_layer(layer, CodeKind::kGo, "server", symbols);
    };
    expect(Layer::kStub, {"syscall.Syscall", "internal/runtime/syscall/linux.Syscall6",
                          "golang.org/x/sys/unix.Write", "runtime.write", "main._Cfunc_write"});
    expect(Layer::kRuntime, {"os.(*File).Write", "internal/poll.(*FD).Write", "runtime.goexit"});
    expect(Layer::kService, {"net/http.(*conn).serve", "log.(*Logger).output",
                             "slices.SortFunc[go.shape.[]example.com/a.T]"});
    expect(Layer::kProgram, {"main.write", "main.mysyscall.func1", "shop/internal/db.Save",
                             "go.uber.org/zap.(*Logger).Info", "logger.Print", "a_c_function", ""});
}

TEST(Callers, LibrariesThatOnlyComputeAreNotTheProgram) {
    expect_layer(Layer::kCLibrary, CodeKind::kNative, "libm.so.6", {"sin", ""});
    expect_layer(Layer::kCLibrary, CodeKind::kNative, "static",
                 {"__memcpy_avx_unaligned_erms", "_int_malloc", "__sin_fma"});
    expect_layer(Layer::kProgram, CodeKind::kNative, "static", {"sum_avx2", "free_list"});
    expect_layer(Layer::kRuntime, CodeKind::kGo, "server", {"aeshashbody", "type:.eq.main.Key"});
}

TEST(Callers, TheJvmAndItsClassLibraryAreNotTheProgram) {
    expect_layer(Layer::kRuntime, CodeKind::kNative, "libjvm.so", {"", "JVM_Sleep"});
    expect_layer(Layer::kService, CodeKind::kNative, "libnio.so",
                 {"Java_sun_nio_ch_FileDispatcherImpl_write0"});
    expect_layer(Layer::kProgram, CodeKind::kNative, "libshop.so", {"Java_shop_Till_print"});
    expect_layer(Layer::kRuntime, CodeKind::kJit, "", {"Interpreter", "StubRoutines (1)", ""});
    expect_layer(Layer::kService, CodeKind::kJit, "",
                 {"void java.io.FileOutputStream.write(int)", "Lsun/nio/ch/IOUtil;::write",
                  "sun.nio.ch.IOUtil::write"});
    expect_layer(Layer::kProgram, CodeKind::kJit, "",
                 {"java.lang.String shop.Till.print(java.io.File, int)", "Lshop/Till;::print",
                  "void javalin.Server.run()"});
}

TEST(Callers, NodeAndCPythonAreNotTheProgram) {
    expect_layer(Layer::kRuntime, CodeKind::kEngine, "renamed", {"uv__fs_work", "worker", "main"});
    expect_layer(Layer::kService, CodeKind::kEngine, "renamed", {"_ZN4node2fs11WriteBufferEv"});
    expect_layer(Layer::kStub, CodeKind::kNative, "node", {"main", ""});
    expect_layer(Layer::kProgram, CodeKind::kNative, "node", {"_ZN4node5FlushEv"});
    expect_layer(Layer::kService, CodeKind::kJit, "",
                 {"JS:*writeSync node:fs:917:19", "py::dump:/usr/lib/python3.12/json/__init__.py"});
    expect_layer(Layer::kProgram, CodeKind::kJit, "",
                 {"JS:*save /srv/node_modules/db/index.js:3:14", "py::save:/srv/shop.py",
                  "py::save:/usr/lib/python3/dist-packages/shop.py"});
}

TEST(Callers, TheStandardLibrariesOfCppAndRustAreNotTheProgram) {
    expect_layer(Layer::kRuntime, CodeKind::kNative, "libc++.so.1.0", {""});
    expect_layer(
        Layer::kRuntime, CodeKind::kNative, "server",
        {"_ZNSo5flushEv", "_ZNSt3__113basic_filebufIcNS_11char_traitsIcEEE4syncEv",
         "_ZSt4endlIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_",
         "_ZN3std2io5Write9write_all17h0123456789abcdefE",
         "_ZN51_$LT$$RF$std..fs..File$u20$as$u20$std..io..Write$GT$5write17h0123456789abcdefE",
         "_RNvXs9_NtCs1a2B3c_3std2fsNtB5_4FileNtNtB7_2io5Write5write"});
    expect_layer(Layer::kProgram, CodeKind::kNative, "server",
                 {"_Z4saveRSo", "_ZN4core4SaveEv", "_ZN5Store4saveEv", "main", "write_log", "",
                  "_ZNSt17_Function_handlerIFvvEZ4mainEUlvE_E9_M_invokeERKSt9_Any_data",
                  "_ZN45_$LT$shop..Till$u20$as$u20$std..io..Write$GT$5write17h0123456789abcdefE",
                  "_RNvXCs9z8Y_4shopNtB2_4TillNtNtCs1a2B3c_3std2io5Write5write"});
}

TEST(Callers, AWrapperOrEntryPointSaysLessThanTheRestOfTheCLibrary) {
    expect_layer(Layer::kStub, CodeKind::kNative, "libc.so.6", {"write", "__write_nocancel"});
    expect_layer(Layer::kStub, CodeKind::kNative, "server", {"_start", "__libc_write"});
    expect_layer(Layer::kCLibrary, CodeKind::kNative, "libc.so.6", {"", "syslog"});
    expect_layer(Layer::kCLibrary, CodeKind::kNative, "server", {"_IO_file_write", "fflush"});
}

TEST(Demangling, GivesTheNameThatTheSourceHas) {
    const auto brief = [](const char* symbol) {
        return StackFrame{demangled(symbol)}.brief_text();
    };
    EXPECT_EQ(brief("_ZNK2DB7compactERSt6vectorIiSaIiEEPFviE"), "DB::compact");
    EXPECT_EQ(brief("_ZN12_GLOBAL__N_14workEi.cold"), "(anonymous namespace)::work");
    EXPECT_EQ(brief("_ZZ4mainENKUlvE_clEv"), "main::{lambda()#1}::operator()");
    EXPECT_EQ(brief("main.(*Profile).find"), "main.(*Profile).find");
    EXPECT_EQ(demangled("_ZN4park5Inner4park17h0590de1d4611d6a3E.llvm.118"), "park::Inner::park");
    EXPECT_EQ(demangled("_ZN27_$LT$T$u20$as$u20$a..Io$GT$4read17h0590de1d4611d6a3E"),
              "<T as a::Io>::read");
    EXPECT_EQ(demangled("_RNvNvNtCsjrHSEGnQ3l9_3std2fs14read_to_string5inner"),
              "std::fs::read_to_string::inner");
    EXPECT_EQ(demangled("_Z9short"), "_Z9short");
}

}  // namespace
}  // namespace systoll
