// Makes block devices, with null_blk and the device mapper.
#pragma once

#include <string>

#include "../support/process.h"

namespace systoll::test {

// Returns its name. `settings` are commands in its folder.
inline std::string add_null_device(const std::string& label, const std::string& settings = "") {
    Child maker({"sh", "-ec", R"(
        mount -t configfs none /sys/kernel/config 2>/dev/null || true
        mkdir /sys/kernel/config/nullb/$0; cd /sys/kernel/config/nullb/$0
        eval "$1"; echo 1 >power
        ls /sys/block | grep -x -e $0 -e nullb$(cat index))",
                 label, settings});
    return maker.read_line();
}

// As /dev/mapper/NAME, of 32 MiB. `target` is the rest of its table.
inline void add_mapped_device(const std::string& name, const std::string& target) {
    run_checked(
        {"/usr/sbin/dmsetup", "create", name, "--noudevsync", "--table", "0 65536 " + target});
    run_checked({"/usr/sbin/dmsetup", "mknodes", name});
}

inline std::string multipath_to(const std::string& device) {
    return "multipath 0 0 1 1 round-robin 0 1 1 /dev/" + device + " 1";
}

}  // namespace systoll::test
