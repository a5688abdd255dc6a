#include "gen/job_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "gen/job_options.h"
#include "render/json.h"

namespace systoll {
namespace {

using enum Setting::Kind;

constexpr std::size_t kMostListed = 100;
constexpr std::size_t kLongestQuote = 60;
constexpr std::uint64_t kMostFiles = 65536;

// In the order that they came, each once.
class Remarks {
public:
    void add(const std::string& text, const std::string& place = "") {
        if (!seen_.insert(text).second || seen_.size() > kMostListed) return;
        list_.push_back(place.empty() ? text : fmt::format("{} ({})", text, place));
    }

    [[nodiscard]] const std::vector<std::string>& list() const { return list_; }
    [[nodiscard]] bool empty() const { return list_.empty(); }
    [[nodiscard]] std::string text(const char* separator = ", ") const {
        return join(list_, separator) +
               (seen_.size() > list_.size()
                    ? fmt::format(" and {} more", seen_.size() - list_.size())
                    : "");
    }

private:
    std::set<std::string> seen_;
    std::vector<std::string> list_;
};

std::string as_typed(const Setting& setting) {
    return (setting.place.empty() ? "--" : "") + clip(printable(setting.key), kLongestQuote);
}

class Lister {
public:
    Lister(const std::vector<std::string>& sections, const std::optional<Setting>& swept)
        : sections_(sections), swept_(swept) {
        take_swept();
    }

    void take(const Setting& setting) {
        switch (setting.kind) {
            case kSection:
                return begin_section(setting);
            case kFile:
                return begin_file(setting.key);
            case kMistake:
                return mistakes_.add(setting.key, setting.place);
            case kRemark:
                return notes_.add(setting.key, setting.place);
            case kOption:
                if (is_skipping_) return;
                if (!job_ && !has_file_ && setting.key != "exitall" &&
                    find_job_option(setting.key) != nullptr)
                    from_line_.add(as_typed(setting));
                take_option(setting);
                take_swept();
        }
    }

    JobList finish() {
        end_job();
        if (jobs_.empty() && mistakes_.empty())
            mistakes_.add(sections_.empty() ? "there is no job; add a [section] or a --name for one"
                                            : "no job has the name that --section gives");
        refuse_if_need_be();
        if (!output_.empty())
            notes_.add("these only shape fio's output, and do nothing here: " + output_.text());
        for (IoOptions& job : jobs_) job.exit_all = exit_all_;
        return {std::move(jobs_), notes_.list()};
    }

private:
    // As in fio, the first file goes on from the command line. Each later one starts from the
    // defaults, and waits for the jobs before it.
    void begin_file(const std::string& path) {
        end_job();
        follows_a_file_ = std::exchange(has_file_, true);
        if (!follows_a_file_) return;
        if (!from_line_.empty())
            notes_.add("as in fio, only the first job file gets " + from_line_.text(),
                       "not " + path);
        defaults_ = {};
        take_swept();
    }

    // After every option, so that it overrides each, and a later filename gets a swept directory.
    void take_swept() {
        if (swept_) take_option(*swept_);
    }

    void begin_section(const Setting& setting) {
        end_job();
        const bool is_global = setting.key.starts_with("global");
        is_skipping_ =
            copies_ > kMostJobs || files_ > kMostFiles ||
            (!is_global && !sections_.empty() && std::ranges::count(sections_, setting.key) == 0);
        if (is_global || is_skipping_) return;
        IoOptions& job = job_.emplace(defaults_);
        job.name = job.file_stem = setting.key;
        job.stonewall |= std::exchange(follows_a_file_, false);
    }

    void take_option(const Setting& setting) {
        const std::string name = as_typed(setting);
        const std::string value = setting.value.value_or("");
        const std::optional<OtherOption> other = find_other_option(setting.key);
        const JobOption* option = find_job_option(setting.key);
        if (other && other->kind == OtherOption::Kind::kOutput) return output_.add(name);
        if (other && other->kind == OtherOption::Kind::kNoted)
            return notes_.add(fmt::format("{} does nothing here: {}", name, other->note));
        if (other) return commands_.add(name, setting.place);
        if (option == nullptr) return unsupported_.add(name, setting.place);
        if (setting.key == "ioengine" && (value == "exec" || value.starts_with("external")))
            return commands_.add(name + '=' + value, setting.place);
        std::vector<std::string> notes;
        IoOptions& target = job_ ? *job_ : defaults_;
        try {
            option->take(target, {setting.value, notes});
        } catch (const Error& error) {
            mistakes_.add(fmt::format("{}: {}{}", name, error.what(),
                                      error.remedy().empty() ? "" : ", so " + error.remedy()),
                          setting.place);
        }
        for (const std::string& note : notes) notes_.add(note, setting.place);
        exit_all_ |= target.exit_all;
    }

    void end_job() {
        if (!job_) return;
        IoOptions job = *std::exchange(job_, std::nullopt);
        for (const std::string& conflict : conflicts_in(job))
            mistakes_.add(conflict, "job " + job.name);
        copies_ += job.copies;
        files_ += job.filenames.empty() ? job.copies * job.files : job.filenames.size();
        if (copies_ > kMostJobs || files_ > kMostFiles)
            mistakes_.add(fmt::format("there are at most {} jobs and {} files in all", kMostJobs,
                                      kMostFiles));
        jobs_.push_back(std::move(job));
    }

    void refuse_if_need_be() const {
        std::vector<std::string> reasons;
        if (!unsupported_.empty())
            reasons.push_back("gen io does not support " + unsupported_.text());
        if (!commands_.empty())
            reasons.push_back("gen io never runs commands or loads code, so it refuses " +
                              commands_.text());
        if (!mistakes_.empty()) reasons.push_back(mistakes_.text("; "));
        if (reasons.empty()) return;
        // A sweep goes on with its other values.
        throw Error::usage(
            join(reasons, "; "),
            swept_ ? "" : "nothing was run; systoll gen io --help lists the options");
    }

    const std::vector<std::string>& sections_;
    const std::optional<Setting>& swept_;
    IoOptions defaults_;
    std::optional<IoOptions> job_;
    std::vector<IoOptions> jobs_;
    std::uint64_t copies_ = 0;
    std::uint64_t files_ = 0;
    bool has_file_ = false;
    bool follows_a_file_ = false;
    bool exit_all_ = false;  // fio has one switch for the whole run, wherever it is set
    bool is_skipping_ = false;
    Remarks from_line_;  // the options before the first --name
    Remarks unsupported_;
    Remarks commands_;
    Remarks mistakes_;
    Remarks output_;
    Remarks notes_;
};

}  // namespace

JobList list_jobs(const Settings& settings, const std::vector<std::string>& sections,
                  const std::optional<Setting>& swept) {
    Lister lister(sections, swept);
    for (const Setting& setting : settings) lister.take(setting);
    return lister.finish();
}

std::vector<std::uint32_t> groups_of(const std::vector<IoOptions>& jobs) {
    std::vector<std::uint32_t> groups;
    groups.reserve(jobs.size());
    for (const IoOptions& job : jobs)
        groups.push_back(groups.empty() ? 0
                                        : groups.back() + (job.stonewall || job.new_group ? 1 : 0));
    return groups;
}

std::string job_text(const IoOptions& job) {
    std::string sizes = format_bytes(real(job.least_block()));
    if (job.most_block() != job.least_block())
        sizes += " to " + format_bytes(real(job.most_block()));
    std::string text = fmt::format("{} {} of {} blocks, {}{}", job.cache, job.pattern, sizes,
                                   job.engine, job.sq_poll ? " with SQPOLL" : "");
    if (job.depth > 1)
        text += fmt::format(" at depth {}, submitting {} and reaping {}", job.depth,
                            job.submit_batch, job.reap_min);
    return text;
}

std::string jobs_text(const std::vector<IoOptions>& jobs) {
    const std::vector<std::uint32_t> groups = groups_of(jobs);
    std::string text;
    for (std::size_t i = 0; i < jobs.size(); i++)
        text +=
            printable(fmt::format("{} (group {}, {}): {}", jobs[i].name, groups[i],
                                  plural(jobs[i].copies, "job"), job_text(completed(jobs[i])))) +
            '\n';
    return text;
}

std::string jobs_json(const std::vector<IoOptions>& jobs) {
    const std::vector<std::uint32_t> groups = groups_of(jobs);
    return document([&](JsonWriter& json) {
        std::size_t index = 0;
        json.key("jobs").objects(jobs, [&](const IoOptions& given) {
            const IoOptions job = completed(given);
            json.field("name", job.name);
            json.field("group", groups[index++]);
            json.field("numjobs", job.copies);
            json.field("rw", job.pattern);
            json.field("ioengine", job.engine);
            json.field("iodepth", job.depth);
            json.field("nrfiles", job.files);
            json.key("blocks").objects(job.blocks, [&](const BlockSizes& sizes) {
                json.field("least_bytes", sizes.least);
                json.field("most_bytes", sizes.most);
            });
        });
    });
}

}  // namespace systoll
