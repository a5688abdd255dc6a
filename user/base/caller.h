// The user who ran systoll through sudo.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace systoll {

struct Caller {
    uid_t uid = 0;
    gid_t gid = 0;
    std::vector<gid_t> groups;
    std::string name;  // empty if the user has no account here
    std::string home;

    // For good. Returns false, with errno set, if the kernel refuses.
    [[nodiscard]] bool become() const;
};

// Absent unless this is root on behalf of someone else.
std::optional<Caller> sudo_caller();
// So that whoever called sudo can read a new file without sudo.
void give_to_caller(int fd);
// Empty if there is no such user.
std::string home_of(uid_t uid);

}  // namespace systoll
