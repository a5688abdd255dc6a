#include "core/syscall_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "wait_abi.h"

namespace systoll {
namespace {

struct AbiNames {
    call_abi abi;
    const char* entries;  // "NUMBER:NAME ..."
};

constexpr std::array<AbiNames, CALL_ABI_COUNT> kNames{{
#include "core/syscall_names.inc"
}};

// Members are names, or prefixes that end in '*'.
struct Group {
    std::string_view name;
    std::string_view members;
};

constexpr std::string_view kReads = "read readv pread64 preadv preadv2 recv recvfrom recvmsg";
constexpr std::string_view kWrites = "write writev pwrite64 pwritev pwritev2 send sendto sendmsg";
constexpr std::string_view kCopies = "sendfile sendfile64 splice vmsplice tee copy_file_range";

constexpr std::array<Group, 14> kClasses{{
    {"read", kReads},
    {"write", kWrites},
    {"copy", kCopies},
    {"file",
     "open openat* open_by_handle_at creat close* stat* lstat* fstat* newfstatat access faccessat* "
     "getdents* readlink* link* symlink* unlink* rename* mkdir* rmdir mknod* chmod fchmod* chown* "
     "fchown* lchown* truncate* ftruncate* fallocate utime* futimesat chdir fchdir getcwd lseek "
     "_llseek chroot fchroot "
     "fcntl* flock dup* getxattr* lgetxattr fgetxattr setxattr* lsetxattr fsetxattr listxattr* "
     "llistxattr flistxattr removexattr* lremovexattr fremovexattr fadvise* readahead file_*"},
    {"sync", "sync* fsync fdatasync msync"},
    {"net",
     "socket* bind listen accept* connect shutdown getsock* setsockopt getpeername send sendto "
     "sendmsg "
     "sendmmsg recv*"},
    {"poll", "poll ppoll* select _newselect pselect* epoll_*"},
    {"async", "io_*"},
    {"memory",
     "brk mmap* munmap mremap mprotect pkey_* madvise mincore mlock* munlock* msync mbind mseal "
     "set_mempolicy* get_mempolicy move_pages migrate_pages memfd_* membarrier userfaultfd"},
    {"process", "fork vfork clone* execve* exit* wait* pidfd_* prctl arch_prctl unshare setns"},
    {"signal", "rt_sig* rt_tgsigqueueinfo sig* kill tkill tgkill pause pidfd_send_signal"},
    {"ipc", "futex* pipe* eventfd* msg* sem* shm* mq_* ipc"},
    {"time",
     "clock_* time* gettimeofday settimeofday nanosleep alarm getitimer setitimer adjtimex"},
    {"sched", "sched_* getpriority setpriority nice getcpu rseq*"},
}};

class Members {
public:
    explicit Members(std::string_view list) : members_(split(list, " ")) {}

    [[nodiscard]] bool has(std::string_view name) const {
        return std::ranges::any_of(members_, [&](std::string_view member) {
            return member.ends_with('*') ? name.starts_with(member.substr(0, member.size() - 1))
                                         : name == member;
        });
    }

private:
    std::vector<std::string> members_;
};

std::vector<std::string> build_names() {
    std::vector<std::string> names(CALL_COUNT);
    for (Call call = 0; call < CALL_COUNT; call++) {
        const Call number = call & CALL_NR_OUT_OF_RANGE;
        names[call] =
            number == CALL_NR_OUT_OF_RANGE ? "out_of_range" : "syscall_" + std::to_string(number);
    }
    for (const AbiNames& table : kNames) {
        const std::vector<std::string> words = split(table.entries, " :");
        for (std::size_t i = 0; i + 1 < words.size(); i += 2) {
            names[make_call(table.abi, static_cast<Call>(std::stoul(words[i])))] = words[i + 1];
        }
    }
    return names;
}

std::vector<std::uint16_t> build_traits() {
    const std::array<std::pair<call_trait, Members>, 15> rules{{
        {TRAIT_NO_RETURN, Members("exit exit_group")},
        {TRAIT_NO_STATUS, Members("rt_sigreturn sigreturn uretprobe uprobe")},
        {TRAIT_FORKS, Members("fork vfork clone clone3")},
        {TRAIT_READS_ARG0, Members("read readv pread64 preadv preadv2 splice copy_file_range")},
        {TRAIT_READS_ARG1, Members("sendfile sendfile64")},
        {TRAIT_WRITES_ARG0, Members("write writev pwrite64 pwritev pwritev2 sendfile sendfile64")},
        {TRAIT_WRITES_ARG2, Members("splice copy_file_range")},
        {TRAIT_WRITE_FLAGS, Members("pwritev2")},
        {TRAIT_ACCOUNTED,
         Members("read readv pread64 preadv* write writev pwrite* sendfile* copy_file_range")},
        {TRAIT_READS_AHEAD, Members("readahead fadvise* arm_fadvise64_64")},
        {TRAIT_CLOCK, Members("clock_gettime clock_gettime64")},
        {TRAIT_FD_ARG0,
         Members(fmt::format("{} {} {} fsync fdatasync syncfs sync_file_range* ioctl fcntl* flock "
                             "fallocate ftruncate* fstat fstatfs* "
                             "getdents* fadvise* readahead connect accept* recv* sendmmsg shutdown "
                             "epoll_wait epoll_pwait* io_uring_enter",
                             kReads, kWrites, kCopies))},
        {TRAIT_RETURNS_FD, Members("open openat* creat")},
        {TRAIT_EXECS, Members("execve execveat")},
        {TRAIT_BYTES, Members(fmt::format("{} {} {}", kReads, kWrites, kCopies))},
    }};
    std::vector<std::uint16_t> traits(CALL_COUNT);
    for (Call call = 0; call < CALL_COUNT; call++) {
        if (call_name(call).starts_with("syscall_")) continue;
        for (const auto& [trait, members] : rules) {
            if (members.has(call_name(call))) traits[call] |= trait;
        }
    }
    return traits;
}

constexpr std::uint16_t role(call_role field, int argument) {
    return (field & -field) * (argument + 1);
}

// The first rule that has a call decides.
std::vector<std::uint16_t> build_roles() {
    constexpr std::uint16_t kFd = ROLE_FD_IN_ARG0;
    const std::vector<std::pair<std::uint16_t, Members>> rules{
        {kFd | ROLE_CONNECTS | ROLE_NAMES, Members("connect")},
        {kFd | ROLE_NAMES, Members("bind listen")},
        {kFd | ROLE_SENDS_TO, Members("sendto")},
        {kFd | ROLE_MESSAGE, Members("sendmsg sendmmsg")},
        {role(ROLE_FD, 4) | ROLE_MAPS, Members("mmap mmap2")},
        {role(ROLE_FD, 1) | role(ROLE_SECOND_FD, 0), Members("sendfile sendfile64")},
        {kFd | role(ROLE_SECOND_FD, 2), Members("splice copy_file_range")},
        {kFd | role(ROLE_SECOND_FD, 1), Members("tee")},
        {kFd | role(ROLE_PATH, 1),
         Members("openat openat2 newfstatat fstatat64 statx faccessat* readlinkat unlinkat mkdirat "
                 "mknodat renameat* linkat fchmodat* fchownat utimensat* futimesat execveat "
                 "name_to_handle_at getxattrat setxattrat listxattrat removexattrat "
                 "inotify_add_watch")},
        {role(ROLE_PATH, 2), Members("symlinkat")},
        {role(ROLE_PATH, 1), Members("symlink")},
        {role(ROLE_PATH, 0),
         Members("open creat stat stat64 lstat lstat64 statfs statfs64 access readlink unlink "
                 "mkdir rmdir mknod rename link chmod chown chown32 lchown lchown32 utime utimes "
                 "truncate truncate64 chdir chroot execve getxattr lgetxattr setxattr lsetxattr "
                 "listxattr llistxattr removexattr lremovexattr")},
        {kFd,
         Members(fmt::format(
             "{} {} vmsplice close dup dup2 dup3 lseek _llseek ioctl fcntl* flock fsync fdatasync "
             "syncfs sync_file_range* arm_sync_file_range fallocate ftruncate* fstat fstat64 "
             "fstatfs* fchdir fchmod fchown fchown32 fgetxattr fsetxattr flistxattr fremovexattr "
             "getdents* fadvise* arm_fadvise64_64 readahead cachestat accept accept4 recvmmsg* "
             "shutdown getsockname getpeername getsockopt setsockopt epoll_wait epoll_pwait* "
             "epoll_ctl timerfd_settime* timerfd_gettime* inotify_rm_watch setns finit_module "
             "pidfd_send_signal pidfd_getfd mq_timedsend* mq_timedreceive* mq_notify mq_getsetattr",
             kReads, kWrites))},
    };
    std::vector<std::uint16_t> roles(CALL_COUNT);
    for (Call call = 0; call < CALL_COUNT; call++) {
        // i386's first mmap has its arguments in memory.
        if (call_name(call).starts_with("syscall_") || call_label(call) == "i386:mmap") continue;
        const auto rule = std::ranges::find_if(
            rules, [&](const auto& each) { return each.second.has(call_name(call)); });
        if (rule != rules.end()) roles[call] = rule->first;
    }
    return roles;
}

// The first rule that has a call decides.
std::vector<std::uint8_t> build_classes() {
    const std::vector<std::pair<wait_class, Members>> rules{
        {CLASS_SLEEP, Members("nanosleep clock_nanosleep* restart_syscall")},
        {CLASS_FUTEX, Members("futex futex_time64")},
        {CLASS_SEMAPHORE, Members("semop semtimedop* futex_wait*")},
        {CLASS_POLL, Members("poll ppoll*")},
        {CLASS_SELECT, Members("select _newselect pselect*")},
        {CLASS_EVENT_LOOP, Members("epoll_wait epoll_pwait*")},
        {CLASS_AWAIT_CHILD, Members("wait4 waitid waitpid")},
        {CLASS_AWAIT_SIGNAL, Members("pause sigsuspend rt_sigsuspend rt_sigtimedwait*")},
        {CLASS_AWAIT_MESSAGE, Members("msgrcv mq_timedreceive*")},
        {CLASS_AWAIT_IO, Members("io_getevents io_pgetevents*")},
        {CLASS_RING, Members("io_uring_enter")},
        {CLASS_KILL, Members("kill tkill tgkill pidfd_send_signal rt_sigqueueinfo")},
        {CLASS_FILESYSTEM, Members("sync msync")},
        {CLASS_FILE_LOCK, Members("flock fcntl*")},
        {CLASS_ACCEPT, Members("accept accept4")},
        {CLASS_CONNECT, Members("connect")},
        {CLASS_SOCKET_STATUS, Members("getsockopt")},
        {CLASS_READ, Members("read readv")},
        {CLASS_RECEIVE, Members("recv*")},
        {CLASS_WRITE, Members("write writev send*")},
        {CLASS_FORK, Members("fork vfork clone clone3")},
    };
    std::vector<std::uint8_t> classes(CALL_COUNT);
    for (Call call = 0; call < CALL_COUNT; call++) {
        if (call_name(call).starts_with("syscall_")) continue;
        const auto rule = std::ranges::find_if(
            rules, [&](const auto& each) { return each.second.has(call_name(call)); });
        if (rule != rules.end()) {
            classes[call] = rule->first;
        } else if ((call_roles(call) & ROLE_PATH) != 0) {
            classes[call] = CLASS_FILESYSTEM;
        } else if ((call_roles(call) & ROLE_FD) == ROLE_FD_IN_ARG0) {
            classes[call] = CLASS_DESCRIPTOR;
        }
    }
    return classes;
}

const Group* find_class(std::string_view name) {
    const auto* found = std::ranges::find(kClasses, name, &Group::name);
    return found == kClasses.end() ? nullptr : found;
}

std::vector<Call> calls_in(const Members& members) {
    std::vector<Call> calls;
    for (Call call = 0; call < CALL_COUNT; call++) {
        if (members.has(call_name(call))) calls.push_back(call);
    }
    return calls;
}

std::vector<Call> calls_named_by(std::string_view item) {
    const bool is_class = item.starts_with('%') || item.starts_with('@');
    if (!is_class) {
        if (auto calls = calls_in(Members(item)); !calls.empty()) return calls;
    }
    if (const Group* group = find_class(item.substr(is_class ? 1 : 0)))
        return calls_in(Members(group->members));
    std::vector<std::string> classes;
    classes.reserve(kClasses.size());
    for (const Group& group : kClasses) classes.push_back(fmt::format("%{}", group.name));
    throw Error::usage(
        fmt::format("'{}' is neither a syscall nor a class", item),
        "give syscall names, prefixes such as 'epoll_*', or classes: " + join(classes, " "));
}

}  // namespace

Call own_call(std::uint32_t number) {
#ifdef __x86_64__
    return make_call(CALL_ABI_X86_64, number);
#else
    return make_call(CALL_ABI_ARM64, number);
#endif
}

const std::string& call_name(Call call) {
    static const std::vector<std::string> names = build_names();
    return names.at(call);
}

std::string_view call_abi_name(Call call) {
    constexpr std::array<std::string_view, CALL_ABI_COUNT> kAbis{"x86_64", "i386", "x32", "arm64",
                                                                 "arm"};
    return kAbis.at(call >> CALL_NR_BITS);
}

std::string call_label(Call call) {
    const Call abi = call >> CALL_NR_BITS;
    if (abi == CALL_ABI_X86_64 || abi == CALL_ABI_ARM64) return call_name(call);
    return fmt::format("{}:{}", call_abi_name(call), call_name(call));
}

std::uint16_t call_traits(Call call) {
    static const std::vector<std::uint16_t> traits = build_traits();
    return traits.at(call);
}

std::uint16_t call_roles(Call call) {
    static const std::vector<std::uint16_t> roles = build_roles();
    return roles.at(call);
}

std::uint8_t call_class(Call call) {
    static const std::vector<std::uint8_t> classes = build_classes();
    return classes.at(call);
}

bool call_writes(Call call) {
    static const Members writing(std::string(kWrites) + " vmsplice");
    return writing.has(call_name(call));
}

CallFilter::CallFilter(const std::vector<std::string>& items) {
    if (items.empty()) return;
    picked_.assign(CALL_COUNT, items.front().starts_with('!'));
    for (const std::string_view item : items) {
        const bool leave_out = item.starts_with('!');
        for (const Call call : calls_named_by(item.substr(leave_out ? 1 : 0)))
            picked_[call] = !leave_out;
    }
}

}  // namespace systoll
