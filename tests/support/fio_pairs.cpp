#include "fio_pairs.h"

#include <filesystem>
#include <regex>
#include <set>

#include "base/text.h"
#include "page_cache.h"
#include "tracing.h"

namespace systoll::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFiosOwnFile = ".state";

// For each file and kind of I/O: how many, and their bytes.
using Totals = std::map<std::string, std::pair<std::uint64_t, std::uint64_t>>;

bool is_io(const std::string& call) {
    return std::ranges::any_of(std::array{"read", "write", "sync"}, [&](const char* kind) {
        return call.find(kind) != std::string::npos;
    });
}

// The processes of case 7 are called c7_..., so that one trace can tell them all apart.
class Side {
public:
    Side(const std::vector<std::string>& jobs, bool is_fio) : count_(jobs.size()), is_fio_(is_fio) {
        for (std::size_t i = 0; i < count_; i++) {
            fs::create_directories(folder(i) + "sub");
            write_case(i, jobs[i]);
            fs::create_symlink(is_fio ? "/usr/bin/fio" : systoll_path(),
                               disk_.path(tag(i) + (is_fio ? "fio" : "main")));
        }
        run_checked(each("strace -ff -y -s0 --seccomp-bpf -e trace=pread64,pwrite64 -o ../$0calls"),
                    10 * kPatience);
        for (std::size_t i = 0; i < count_; i++) files_.push_back(files_in(i));
        run_checked(systoll({"stat", "--json", "-o", disk_.path("report"), "--"}) + each(""),
                    10 * kPatience);
        report_ = Json::parse(disk_.read("report"));
        EXPECT_EQ(report_.at("object_limits").at("missing_object_calls"), 0);
    }

    [[nodiscard]] const std::map<std::string, std::uint64_t>& files(std::size_t i) const {
        return files_.at(i);
    }

    // Each process's calls, in order.
    [[nodiscard]] std::multiset<std::string> offsets(std::size_t i) const {
        std::multiset<std::string> processes;
        for (const fs::directory_entry& file : fs::directory_iterator(disk_.path())) {
            if (!file.path().filename().string().starts_with(tag(i) + "calls")) continue;
            std::string calls;
            for (const std::string& line : split(read_file(file.path()).value_or(""), "\n")) {
                const std::size_t name = line.find(folder(i));
                if (name != std::string::npos)
                    calls += line.substr(0, line.find('(')) +
                             line.substr(name + folder(i).size(),
                                         line.find(')') - name - folder(i).size()) +
                             '\n';
            }
            if (!calls.empty()) processes.insert(calls);
        }
        return processes;
    }

    [[nodiscard]] Totals totals(std::size_t i) const {
        Totals totals;
        const auto add = [&](const std::string& file, const std::string& call, const Json& count,
                             const Json& bytes) {
            if (!is_io(call)) return;
            auto& [all_calls, all_bytes] = totals[std::string(last_part(file)) + ' ' + call];
            all_calls += count.get<std::uint64_t>();
            all_bytes += bytes.is_null() ? 0 : bytes.get<std::uint64_t>();
        };
        for (const Json& row : rows_of(i, report_.at("objects"))) {
            const std::string name = row.at("name");
            if (!name.starts_with(folder(i)) || name.ends_with(kFiosOwnFile)) continue;
            for (const Json& call : row.at("syscalls"))
                add(name, call.at("name"), call.at("calls"), call.at("bytes"));
        }
        for (const Json& row : rows_of(i, report_.at("io_uring").at("objects")))
            add(row.at("object"),
                "ring " +
                    std::regex_replace(row.at("name").get<std::string>(), std::regex("v$"), ""),
                row.at("count"), row.at("bytes"));
        for (const Json& row : rows_of(i, report_.at("aio")))
            add("", "aio " + row.at("name").get<std::string>(), row.at("count"), row.at("bytes"));
        for (const Json& row : rows_of(i, report_.at("programs"))) {
            if (const std::uint64_t syncs = calls_of(row, "msync")) add("", "msync", syncs, 0);
        }
        return totals;
    }

private:
    static std::string tag(std::size_t i) { return "c" + std::to_string(i) + "_"; }
    [[nodiscard]] std::string folder(std::size_t i) const { return disk_.path(tag(i)) + '/'; }

    void write_case(std::size_t i, const std::string& text) const {
        const std::string tagged =
            std::regex_replace(text, std::regex(R"((\[|--name=)(?!global))"), "$01" + tag(i));
        Argv arguments;
        for (int number = 0; const std::string& part : split(tagged, "|")) {
            Argv lines;
            for (const std::string& word : split(part, " "))
                (word.starts_with("--") ? arguments : lines).push_back(word);
            if (lines.empty()) continue;
            if (!lines[0].starts_with('[')) lines.insert(lines.begin(), '[' + tag(i) + "job]");
            const std::string name = tag(i) + std::to_string(number++) + ".fio";
            write_file(disk_.path(name), join(lines, "\n") + '\n');
            arguments.push_back("../" + name);
        }
        write_file(disk_.path(tag(i) + "arguments"), join(arguments, " ") + '\n');
    }

    [[nodiscard]] Argv each(const std::string& launcher) const {
        const std::string command = is_fio_ ? "../$0fio --minimal" : "../$0main gen io --no-trace";
        return {"sh", "-c",
                "cd \"$0\" && ls -d c*_ | xargs -n1 -P6 sh -c 'cd $0 && " + launcher + ' ' +
                    command +
                    " $(cat ../$0arguments) >../$0log 2>&1 || "
                    "{ cat ../$0arguments ../$0*.fio ../$0log >&2; exit 1; }'",
                disk_.path()};
    }

    [[nodiscard]] std::map<std::string, std::uint64_t> files_in(std::size_t i) const {
        std::map<std::string, std::uint64_t> sizes;
        for (const fs::directory_entry& file : fs::recursive_directory_iterator(folder(i))) {
            if (file.is_regular_file() && file.path().extension() != kFiosOwnFile)
                sizes[file.path().lexically_relative(folder(i))] = file.file_size();
        }
        return sizes;
    }

    [[nodiscard]] std::vector<Json> rows_of(std::size_t i, const Json& rows) const {
        std::vector<Json> own;
        std::copy_if(rows.begin(), rows.end(), std::back_inserter(own), [&](const Json& row) {
            return row.at("comm").get<std::string>().starts_with(is_fio_ ? tag(i)
                                                                         : "gen-" + tag(i));
        });
        return own;
    }

    std::size_t count_;
    bool is_fio_;
    Disk disk_;
    std::vector<std::map<std::string, std::uint64_t>> files_;
    Json report_;
};

void compare_in_one_trace(const std::vector<std::string>& jobs) {
    const Side fio(jobs, true);
    const Side own(jobs, false);
    for (std::size_t i = 0; i < jobs.size(); i++) {
        SCOPED_TRACE(jobs[i]);
        EXPECT_FALSE(fio.totals(i).empty());
        EXPECT_EQ(own.totals(i), fio.totals(i));
        EXPECT_EQ(own.files(i), fio.files(i));
        if (jobs[i].find("=rand") == std::string::npos)
            EXPECT_TRUE(own.offsets(i) == fio.offsets(i));
    }
}

}  // namespace

void expect_same_as_fio(const std::vector<std::string>& jobs) {
    // So few that no light row folds into (other).
    constexpr std::ptrdiff_t kAtOnce = 6;
    for (std::ptrdiff_t first = 0; first < std::ssize(jobs); first += kAtOnce)
        compare_in_one_trace(
            {jobs.begin() + first, jobs.begin() + std::min(first + kAtOnce, std::ssize(jobs))});
}

}  // namespace systoll::test
