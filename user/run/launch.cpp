#include "run/launch.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"

namespace systoll {
namespace {

// As in a shell.
constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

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

// A file, not a pipe: the command must not depend on systoll being there to read it.
Fd nameless_file() {
    Fd file(open("/var/tmp", O_TMPFILE | O_RDWR | O_APPEND | O_CLOEXEC, 0600));
    if (!file) file = Fd(memfd_create("output", MFD_CLOEXEC));
    if (!file)
        throw Error::system("cannot make a file for the command's output", errno, "use --batch");
    return file;
}

void leave_terminal(int output) {
    const Fd nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
    dup2(nothing.get(), STDIN_FILENO);
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
        if (isatty(fd) != 0) dup2(output, fd);
    }
}

// Frees all but the end, and returns where that starts.
off_t trim_kept(int fd) {
    constexpr off_t kKept = 1 << 20;
    const off_t start = std::max(kKept, lseek(fd, 0, SEEK_END)) - kKept;
    if (start > 0) fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, start);
    return start;
}

void print_kept(int fd) {
    const off_t start = trim_kept(fd);
    if (start > 0)
        notify("this is the last 1 MiB of the command's output; redirect it to keep all");
    std::array<char, 65536> buffer{};
    ssize_t size = 0;
    for (off_t offset = start; (size = pread(fd, buffer.data(), buffer.size(), offset)) > 0;
         offset += size) {
        if (write(STDOUT_FILENO, buffer.data(), size) != size) return;
    }
}

}  // namespace

Launch::Launch(const Argv& argv, bool as_root, bool off_terminal)
    : name_(argv.at(0)), caller_(as_root ? std::nullopt : sudo_caller()) {
    const std::string path = find_program(name_);
    if (off_terminal) kept_output_ = nameless_file();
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
    if (kept_output_) leave_terminal(kept_output_.get());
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

void Launch::trim_output() const {
    if (kept_output_) trim_kept(kept_output_.get());
}

int Launch::wait_for_status() {
    int status = 0;
    if (waitpid(pid_, &status, 0) < 0) throw Error::system("cannot wait for the command");
    if (kept_output_) print_kept(kept_output_.get());
    return WIFSIGNALED(status) ? kExitSignalled + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace systoll
