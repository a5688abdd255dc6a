#include "page.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"

namespace systoll::bench {
namespace {

constexpr std::size_t kPageWidth = 110;
constexpr std::string_view kPageMark =
    "<!-- Written by `make bench`, from tools/bench. Do not edit. -->";
constexpr const char* kNotMeasured = "Not measured.";
constexpr std::string_view kIntroduction = R"(# Figures

`make bench` runs every benchmark, and `make bench BENCH="truth overhead"` runs some. Each rewrites its own
section here. Run nothing else meanwhile. Ratios follow what calls cost on the host, so measure on your own.

Most benchmarks alternate short rounds, with an untraced timing before and after each traced one. A value is
the median of its `n` samples, and the range is their 10th to 90th percentile. A share, a maximum or a ratio of
medians has no range. A null call is `getppid`.
)";

std::string method_of(const Benchmark& benchmark) {
    return fmt::format("\n{}\n", wrap(benchmark.method, kPageWidth));
}

// A new page takes its folder's owner, so that one made under sudo is not root's.
void replace_keeping_owner(const std::filesystem::path& path, std::string_view text) {
    struct stat old{};
    const bool is_new = stat(path.c_str(), &old) != 0;
    std::string draft = path.string() + ".XXXXXX";
    const Fd file(mkostemp(draft.data(), O_CLOEXEC));
    if (!file) throw Error::system("cannot write beside " + path.string());
    try {
        write_all(file.get(), text, draft);
        if ((is_new && stat(path.parent_path().c_str(), &old) != 0) ||
            (geteuid() == 0 && fchown(file.get(), old.st_uid, old.st_gid) != 0) ||
            fchmod(file.get(), is_new ? 0644 : old.st_mode & ACCESSPERMS) != 0 ||
            fsync(file.get()) != 0 || rename(draft.c_str(), path.c_str()) != 0)
            throw Error::system("cannot replace " + path.string());
    } catch (const Error&) {
        unlink(draft.c_str());
        throw;
    }
}

}  // namespace

std::string hardware_text(const Host& host, double null_call_ns) {
    // Whoever builds a kernel chooses what follows its version.
    const std::string version = host.kernel.substr(0, host.kernel.find_first_not_of("0123456789."));
    return fmt::format(
        "{}, {} CPUs, {}, Linux {}, getppid {:.0f}ns", host.cpu.value_or("An unknown CPU"),
        host.cpus,
        host.hypervisor.value_or("none") == "none" ? "no known hypervisor" : *host.hypervisor,
        version, null_call_ns);
}

Page::Page(const std::string& path, Benchmarks all, std::string setting)
    : path_(std::filesystem::weakly_canonical(std::filesystem::absolute(path))),
      all_(std::move(all)),
      setting_(std::move(setting)) {
    std::ranges::sort(all_, {}, &Benchmark::name);
    write(read_measured());
}

void Page::update(const Benchmark& benchmark, const std::vector<Result>& results) const {
    std::string text = method_of(benchmark);
    for (const Result& each : results) {
        text += fmt::format("- {}: **{}**", each.label, each.value);
        if (each.samples > 1)
            text += fmt::format(" ({}{}n={})", each.spread, each.spread.empty() ? "" : "; ",
                                each.samples);
        text += '\n';
    }
    // Read again each time, since a run is long and the page may have changed meanwhile.
    Sections measured = read_measured();
    measured[std::string(benchmark.name)] = text + '\n' + setting_;
    write(measured);
}

Page::Sections Page::read_measured() const {
    const std::optional<std::string> text = read_file(path_);
    if (!text && errno != ENOENT) throw Error::system("cannot read " + path_);
    if (!text || text->empty()) return {};
    if (text->find(kPageMark) == std::string::npos)
        throw Error(path_ + " is not a page that the benchmarks wrote", "give --page a new file");
    Sections sections;
    std::string name;
    std::istringstream lines(*text);
    for (std::string line; std::getline(lines, line);) {
        if (line.ends_with('\r')) line.pop_back();
        if (line.starts_with("## ")) {
            name = trim(std::string_view(line).substr(3));
        } else {
            sections[name] += line + '\n';
        }
    }
    std::erase_if(sections, [](const auto& section) {
        return section.second.find(kNotMeasured) != std::string::npos;
    });
    return sections;
}

// The section of a benchmark that no longer exists is left out.
void Page::write(const Sections& measured) const {
    std::string text = fmt::format("{}\n{}", kPageMark, kIntroduction);
    for (const Benchmark* each : all_) {
        const auto found = measured.find(each->name);
        const std::string section =
            found != measured.end() ? found->second : method_of(*each) + kNotMeasured;
        text += fmt::format("\n## {}\n{}\n", each->name,
                            section.substr(0, section.find_last_not_of('\n') + 1));
    }
    replace_keeping_owner(path_, text);
}

}  // namespace systoll::bench
