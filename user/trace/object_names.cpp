#include "trace/object_names.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <sys/stat.h>

#include <cstring>

#include "base/text.h"
#include "trace/tables.h"

namespace systoll {
namespace {

constexpr std::uint32_t kPidfsMagic = 0x50494446;

const char* kind_of(const file_facts& file) {
    const std::uint32_t major = file.device >> 20;
    const bool is_terminal = major == TTY_MAJOR || major == TTYAUX_MAJOR ||
                             (major >= UNIX98_PTY_SLAVE_MAJOR &&
                              major < UNIX98_PTY_SLAVE_MAJOR + UNIX98_PTY_MAJOR_COUNT);
    if (S_ISCHR(file.mode)) return is_terminal ? "terminal" : "device";
    if (S_ISBLK(file.mode)) return "device";
    if (S_ISFIFO(file.mode)) return "pipe";
    return S_ISDIR(file.mode) ? "directory" : "file";
}

ObjectRef file_in(const file_facts& file, std::string_view text) {
    const std::vector<std::string> parts = split(text, std::string_view("\0", 1));
    if ((file.flags & NAME_ROOTLESS) != 0 && parts.size() <= 1) {
        if (S_ISFIFO(file.mode)) return make_object("pipe", fmt::format("pipe:[{}]", file.inode));
        if (file.magic == kPidfsMagic) return make_object("anonymous", "[pidfd]");
        if (file.magic == NSFS_MAGIC) return make_object("anonymous", "[namespace]");
        const bool is_memory = file.magic == TMPFS_MAGIC || file.magic == HUGETLBFS_MAGIC;
        return make_object(is_memory ? "file" : "anonymous", parts.empty() ? "[?]" : parts[0]);
    }
    const bool partial = (file.flags & NAME_WHOLE) == 0;
    std::string path = partial ? "..." : "";
    for (std::size_t i = parts.size(); i-- > 0;) path.append("/").append(parts[i]);
    return make_object({kind_of(file), path.empty() ? "/" : path, "", partial, {}, 0, file.size});
}

std::string ip_address_of(const socket_facts& socket) {
    in6_addr address{};
    std::memcpy(&address, static_cast<const void*>(socket.address), sizeof(address));
    std::array<char, INET6_ADDRSTRLEN> text{};
    const bool is_mapped = socket.family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address);
    const bool is_v4 = is_mapped || socket.family == AF_INET;
    inet_ntop(is_v4 ? AF_INET : AF_INET6, &address.s6_addr32[is_mapped ? 3 : 0], text.data(),
              text.size());
    return fmt::format(fmt::runtime(is_v4 ? "{}:{}" : "[{}]:{}"), text.data(), ntohs(socket.port));
}

// An abstract address begins with a NUL, and any other ends at one.
std::string unix_address_in(std::string_view text) {
    if (!text.starts_with('\0')) return std::string(text.substr(0, text.find('\0')));
    std::string name(text.substr(0, text.find_last_not_of('\0') + 1));
    std::ranges::replace(name, '\0', '@');
    return name;
}

}  // namespace

ObjectRef socket_in(const name_message& message) {
    const socket_facts& socket = message.socket;
    const std::string_view text(static_cast<const char*>(message.text), message.size);
    const bool is_ip = socket.family == AF_INET || socket.family == AF_INET6;
    if (socket.family == AF_NETLINK) return make_object("socket", "[netlink]");
    if (socket.family == AF_PACKET) return make_object("socket", "[packet]");
    if (!is_ip && socket.family != AF_UNIX)
        return make_object("socket", fmt::format("[family {}]", socket.family));
    const char* kind = !is_ip                       ? "unix"
                       : socket.type == SOCK_STREAM ? "tcp"
                       : socket.type == SOCK_DGRAM  ? "udp"
                                                    : "socket";
    if (socket.side == SIDE_NONE) return make_object(kind, fmt::format("[{}, no address]", kind));
    if (socket.side == SIDE_PAIR) return make_object(kind, "[socket pair]");
    return make_object(kind, is_ip ? ip_address_of(socket) : unix_address_in(text),
                       socket.side == SIDE_LOCAL ? "listener" : "peer");
}

ObjectRef object_in(const name_message& message, FutexNames& futexes) {
    const std::string_view text(static_cast<const char*>(message.text), message.size);
    if (message.kind == MESSAGE_FILE) return file_in(message.file, text);
    if (message.kind == MESSAGE_SOCKET) return socket_in(message);
    if (message.kind == MESSAGE_FUTEX)
        return make_object("futex", futexes.name(message.futex.pid, message.futex.address));
    if (message.kind == MESSAGE_KERNEL_LOCK)
        return make_object("kernel lock", std::string(text.substr(0, text.find('\0'))));
    return make_object("path", std::string(text));
}

ObjectRef with_waker(const ObjectRef& object, const waker& by) {
    if (by.kind == WAKER_UNKNOWN) return object;
    Object woken = object ? *object : Object{};
    woken.waker = {by.kind, by.pid, std::string(name_in(by.comm))};
    return make_object(std::move(woken));
}

ObjectRef special_object(std::uint64_t id) {
    static const ObjectRef not_open = make_object("none", "[not open]");
    static const ObjectRef unreadable = make_object("path", "[unreadable]");
    static const ObjectRef memory = make_object("memory", "[page fault]");
    static const ObjectRef exit = make_object("exit", "[exit]");
    if (id == OBJECT_MEMORY) return memory;
    if (id == OBJECT_EXIT) return exit;
    if (id == OBJECT_NOT_OPEN) return not_open;
    return id == PATH_UNREADABLE ? unreadable : nullptr;
}

}  // namespace systoll
