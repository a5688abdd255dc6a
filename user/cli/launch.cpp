#include "cli/launch.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"

namespace systoll {
namespace {

// As in a shell.
constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;
constexpr int kKilled = 128;

// Searching here keeps failed execve calls out of the command's report.
std::string find_program(const std::string& name) {
    if (name.find('/') != std::string::npos) return name;
    const char* path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe)
    for (std::string candidate :
         split(path != nullptr ? path : "/usr/local/bin:/usr/bin:/bin", ":")) {
        candidate += '/' + name;
        struct stat about{};
        if (stat(candidate.c_str(), &about) == 0 && S_ISREG(about.st_mode) &&
            access(candidate.c_str(), X_OK) == 0)
            return candidate;
    }
    throw Error("cannot run " + name + ": command not found",
                "give its path; sudo may have changed PATH", kNotFound);
}

}  // namespace

Launch::Launch(const Argv& argv, bool as_root)
    : name_(argv.at(0)), caller_(as_root ? std::nullopt : sudo_caller()) {
    const std::string path = find_program(name_);
    pid_ = fork();
    if (pid_ < 0) throw Error::system("cannot fork");
    if (pid_ == 0) run_child(path, argv);
    go_.reader.reset();
    failure_.writer.reset();
    (void)std::signal(SIGCHLD, SIG_DFL);  // were it ignored, the status would be thrown away
}

Launch::~Launch() {
    if (released_) return;
    go_.writer.reset();
    waitpid(pid_, nullptr, 0);
}

void Launch::run_child(const std::string& path, const Argv& argv) {
    go_.writer.reset();
    Argv words = argv;
    std::vector<char*> pointers;
    for (std::string& word : words) pointers.push_back(word.data());
    pointers.push_back(nullptr);
    char go = 0;
    const int refusal = caller_ && !caller_->become() ? errno : 0;
    if (read(go_.reader.get(), &go, 1) != 1) _exit(kCannotRun);
    if (refusal == 0) execvp(path.c_str(), pointers.data());
    const int code = refusal != 0 ? refusal : errno;
    (void)!write(failure_.writer.get(), &code, sizeof(code));
    _exit(kCannotRun);
}

void Launch::release() {
    write_all(go_.writer.get(), "!", "the command, which ended before it could start");
    int code = 0;
    if (read(failure_.reader.get(), &code, sizeof(code)) == sizeof(code)) {
        throw Error("cannot run " + name_ + ": " + errno_text(code),
                    caller_ && code != ENOENT
                        ? "it runs as the user who called sudo; --as-root changes that"
                        : "check that it is an executable file",
                    code == ENOENT ? kNotFound : kCannotRun);
    }
    released_ = true;
}

int Launch::wait_for_status() {
    int status = 0;
    if (waitpid(pid_, &status, 0) < 0) throw Error::system("cannot wait for the command");
    return WIFSIGNALED(status) ? kKilled + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace systoll
