#include "subjects/rings/opcodes.h"

#include <algorithm>
#include <vector>

#include "base/text.h"

namespace systoll {
namespace {

// In the order of their numbers, which never change.
constexpr std::string_view kNames =
    "nop readv writev fsync read_fixed write_fixed poll_add poll_remove sync_file_range sendmsg "
    "recvmsg timeout timeout_remove accept async_cancel link_timeout connect fallocate openat "
    "close "
    "files_update statx read write fadvise madvise send recv openat2 epoll_ctl splice "
    "provide_buffers remove_buffers tee shutdown renameat unlinkat mkdirat symlinkat linkat "
    "msg_ring fsetxattr setxattr fgetxattr getxattr socket uring_cmd send_zc sendmsg_zc "
    "read_multishot waitid futex_wait futex_wake futex_waitv fixed_fd_install ftruncate bind "
    "listen "
    "recv_zc epoll_wait readv_fixed writev_fixed pipe nop128 uring_cmd128";

bool begins_with_any(const std::string& name, std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts,
                               [&](std::string_view start) { return name.starts_with(start); });
}

}  // namespace

std::string opcode_name(std::uint32_t opcode) {
    static const std::vector<std::string> names = split(kNames, " ");
    if (opcode == OPCODE_UNKNOWN) return "(unknown)";
    return opcode < names.size() ? names[opcode] : "op_" + std::to_string(opcode);
}

std::uint8_t opcode_traits(std::uint32_t opcode) {
    const std::string name = opcode_name(opcode);
    const bool moves = begins_with_any(name, {"read", "write", "send", "recv", "splice", "tee"});
    const bool repeats =
        begins_with_any(name, {"poll_add", "accept", "recv", "timeout", "read_multi", "uring_cmd"});
    return (moves ? OPCODE_MOVES_BYTES : 0) | (repeats ? OPCODE_REPEATS : 0);
}

}  // namespace systoll
