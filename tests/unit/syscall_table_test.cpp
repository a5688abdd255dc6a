#include "core/syscall_table.h"

#include <gtest/gtest.h>

#include "abi.h"
#include "base/error.h"
#include "samples.h"

namespace systoll {
namespace {

TEST(SyscallTable, EachAbiHasItsOwnNumbers) {
    EXPECT_EQ(call_label(make_call(CALL_ABI_X86_64, 20)), "writev");
    EXPECT_EQ(call_label(make_call(CALL_ABI_I386, 20)), "i386:getpid");
    EXPECT_EQ(call_label(make_call(CALL_ABI_X32, 516)), "x32:writev");
    EXPECT_EQ(call_label(make_call(CALL_ABI_ARM64, 63)), "read");
    EXPECT_EQ(call_label(make_call(CALL_ABI_ARM, 3)), "arm:read");
    EXPECT_EQ(call_label(make_call(CALL_ABI_ARM, CALL_NR_ARM_PRIVATE + 5)), "arm:set_tls");
}

TEST(SyscallTable, KnowsCallsNewerThanTheBuildHostsHeaders) {
    for (Call abi = 0; abi < CALL_ABI_COUNT; abi++) {
        EXPECT_EQ(call_name(make_call(abi, 451)), "cachestat");
        EXPECT_EQ(call_name(make_call(abi, 470)), "listns");
        EXPECT_EQ(call_name(make_call(abi, 472)), "fchroot");
        EXPECT_TRUE(CallFilter({"%file"}).picks(make_call(abi, 472)));
        EXPECT_EQ(call_name(make_call(abi, 999)), "syscall_999");
    }
}

TEST(SyscallTable, TraitsFollowTheName) {
    EXPECT_EQ(call_traits(make_call(CALL_ABI_ARM64, 94)), TRAIT_NO_RETURN);
    EXPECT_EQ(call_traits(make_call(CALL_ABI_I386, 119)), TRAIT_NO_STATUS);
    EXPECT_EQ(call_traits(kRead), TRAIT_BYTES | TRAIT_READS_ARG0 | TRAIT_FD_ARG0 | TRAIT_ACCOUNTED);
    EXPECT_EQ(call_traits(kGetppid), 0);
}

TEST(CallFilter, TakesNamesClassesAndExclusions) {
    const Call pread = 17;
    EXPECT_FALSE(CallFilter({"read"}).picks(pread));
    EXPECT_TRUE(CallFilter({"read"}).picks(make_call(CALL_ABI_I386, 3)));
    EXPECT_TRUE(CallFilter({"%read"}).picks(pread));
    EXPECT_FALSE(CallFilter({"%read", "!pread64"}).picks(pread));
    EXPECT_TRUE(CallFilter({"!%poll"}).picks(kRead));
    EXPECT_FALSE(CallFilter({"!%poll"}).picks(kEpollWait));
    EXPECT_THROW(CallFilter({"raed"}), Error);
}

}  // namespace
}  // namespace systoll
