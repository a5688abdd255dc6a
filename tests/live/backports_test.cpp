// Kernels that have a type but not the field that a probe reads, as distributions' backports do.
#include "../support/sandbox.h"
#include "../support/tracing.h"

namespace systoll::test {
namespace {

// Traces a command with a copy of the kernel's BTF in which those names are spoiled.
Json trace_without(const Argv& names) {
    const Scratch scratch;
    std::string types = read_file("/sys/kernel/btf/vmlinux").value();
    for (const std::string& name : names) {
        const std::size_t at = types.find('\0' + name + '\0');
        if (at != std::string::npos) types[at + 1] = 'Z';
    }
    write_file(scratch.path("btf"), types);
    run_checked(Argv{"unshare", "--mount", "sh", "-c",
                     R"(mount --bind "$0" /sys/kernel/btf/vmlinux && exec "$@")",
                     scratch.path("btf")} +
                systoll({"stat", "--json", "-o", scratch.path("report"), "--", "true"}));
    return Json::parse(scratch.read("report"));
}

TEST(Backports, AMissingFieldIsNamedAndCostsOnlyWhatReadsIt) {
    const Json report = trace_without({"mm_mt", "_flags_1", "_folio_order", "cqe"});
    EXPECT_TRUE(report["outside_calls"].is_array());
    EXPECT_TRUE(report["devices"].is_array());
    EXPECT_THAT(report["unavailable"].value("mapped_files", ""), HasSubstr("no mm_struct.mm_mt"));
    EXPECT_THAT(report["unavailable"].value("cache", ""), HasSubstr("no folio._flags_1"));
    EXPECT_THAT(report["unavailable"].value("io_uring", ""), HasSubstr("no io_kiocb.cqe"));
}

TEST(Backports, MappedFilesNeedNoExtendedAccounting) {
    const Json report = trace_without({"syscr"});
    EXPECT_FALSE(report["mapped_files"].empty()) << report["unavailable"];
}

}  // namespace
}  // namespace systoll::test
