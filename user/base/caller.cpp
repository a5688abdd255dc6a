#include "base/caller.h"

#include <grp.h>
#include <nss.h>
#include <pwd.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.h"
#include "base/text.h"

namespace systoll {
namespace {

constexpr int kMostGroups = 65536;

std::optional<std::uint32_t> id_in(const char* variable) {
    const char* text = secure_getenv(variable);
    if (text == nullptr) return std::nullopt;
    const std::optional<std::uint64_t> id = to_number(text);
    if (id && *id < UINT32_MAX) return id;
    throw Error(std::string(variable) + " is not a number, so the caller is unknown", "unset it");
}

const passwd* account_of(uid_t uid) {
    // A static program cannot safely load the name-service modules of another C library.
    if (getauxval(AT_BASE) == 0) {
        for (const char* database : {"passwd", "group", "initgroups"})
            __nss_configure_lookup(database, "files");
    }
    thread_local passwd account;
    thread_local std::array<char, 16384> strings;
    passwd* found = nullptr;
    getpwuid_r(uid, &account, strings.data(), strings.size(), &found);
    return found;
}

}  // namespace

bool Caller::become() const {
    if (setgroups(groups.size(), groups.data()) != 0 || setgid(gid) != 0 || setuid(uid) != 0)
        return false;
    if (name.empty()) return true;
    return setenv("HOME", home.c_str(), 1) == 0 && setenv("USER", name.c_str(), 1) == 0 &&
           setenv("LOGNAME", name.c_str(), 1) == 0;
}

std::optional<Caller> sudo_caller() {
    const std::optional<uid_t> uid = geteuid() == 0 ? id_in("SUDO_UID") : std::nullopt;
    if (!uid || *uid == 0) return std::nullopt;
    const passwd* account = account_of(*uid);
    Caller caller;
    caller.uid = *uid;
    caller.gid = id_in("SUDO_GID").value_or(account != nullptr ? account->pw_gid : *uid);
    if (account == nullptr) return caller;
    caller.name = account->pw_name;
    caller.home = account->pw_dir;
    int count = kMostGroups;
    caller.groups.resize(count);
    if (getgrouplist(caller.name.c_str(), caller.gid, caller.groups.data(), &count) < 0) count = 0;
    caller.groups.resize(count);
    return caller;
}

void give_to_caller(int fd) {
    static const std::optional<Caller> caller = sudo_caller();
    if (caller) (void)!fchown(fd, caller->uid, caller->gid);
}

std::string home_of(uid_t uid) {
    const passwd* account = account_of(uid);
    return account != nullptr ? account->pw_dir : "";
}

}  // namespace systoll
