#include "sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "tracing.h"

namespace systoll::test {

PidNamespace::PidNamespace() : original_(open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC)) {
    if (unshare(CLONE_NEWPID) != 0) throw Error::system("cannot create a pid namespace");
    init_.emplace(Argv{"sleep", "infinity"});
}

PidNamespace::~PidNamespace() {
    setns(original_.get(), CLONE_NEWPID);
}

Argv PidNamespace::launcher() {
    return {"unshare", "--mount-proc", systoll_path()};
}

Argv launcher_hiding(const Argv& folders) {
    std::string script;
    for (const std::string& folder : folders) {
        if (std::filesystem::exists(folder)) script += "mount -t tmpfs none " + folder + " && ";
    }
    return {"unshare", "--mount", "sh", "-c", script + R"(exec "$0" "$@")", systoll_path()};
}

Argv launcher_as_nobody(const Scratch& scratch, const std::string& capabilities) {
    // The build may lie in a home folder that nobody cannot enter.
    const std::string copy = scratch.path("systoll");
    run_checked({"install", "-m755", systoll_path(), copy});
    return {"setpriv",
            "--reuid=65534",
            "--regid=65534",
            "--clear-groups",
            "--inh-caps=" + capabilities,
            "--ambient-caps=" + capabilities,
            copy};
}

}  // namespace systoll::test
