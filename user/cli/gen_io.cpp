// `gen io`, whose jobs' options are taken in their order, and with one dash or two, as fio does.
#include <filesystem>
#include <memory>

#include "base/text.h"
#include "cli/gen.h"
#include "gen/job_options.h"
#include "run/gen_io.h"

namespace systoll {
namespace {

std::string spelled(const JobOption& option) {
    return (option.names.starts_with("runtime") ? "-d,--" : "--") +
           join(split(option.names, ","), ",--");
}

struct IoCommand : GenIo {
    Options own_options() {
        return Options{
                   flag("--destroy-data", "Allow writes to an existing file or an unmounted device",
                        destroy_data),
                   flag("--keep", "Keep the named files that systoll creates", keep),
                   flag("--readonly", "Refuse any job that writes", read_only),
                   list_option("--section", "NAME", "Run only this job", sections),
                   flag("--parse-only", "List the jobs, and run nothing", parse_only),
               } +
               options_of(gen);
    }

    // The jobs' own are there for the help. `sift` takes them.
    Options options() {
        Options all{operands("FILE", "Job files of fio's; - for standard input", files)};
        for (const JobOption& option : job_options()) {
            const std::string choices =
                option.choices.empty() ? "" : ": " + join(option.choices, ", ");
            all.push_back({spelled(option), std::string(option.value_name),
                           std::string(option.help) + choices, [](const std::string&) {}, false,
                           option.choices});
        }
        return all + own_options();
    }

    Argv sift(const Argv& words) {
        const Options own = own_options();
        const auto own_called = [&](const std::string& name) {
            return std::ranges::find_if(own, [&](const Option& option) {
                return std::ranges::count(split(option.names, ","), name) > 0;
            });
        };
        Argv left;
        for (auto word = words.begin(); word != words.end(); ++word) {
            const auto [key, value] = key_and_value(*word);
            const bool is_short = word->size() > 1 && (*word)[0] == '-' && (*word)[1] != '-' &&
                                  !is_long(key, value.has_value());
            const auto mine = own_called(is_short ? word->substr(0, 2) : "--" + key);
            const bool has_next = word + 1 != words.end();
            if (!word->starts_with('-') || *word == "-" || *word == "-h" || key == "help") {
                left.push_back(*word);
            } else if (mine != own.end()) {
                left.push_back(is_short || word->starts_with("--") ? *word : '-' + *word);
                const bool lacks_value = is_short ? word->size() == 2 : !value;
                if (lacks_value && !mine->value_name.empty() && has_next) left.push_back(*++word);
            } else if (is_short && word->starts_with("-d")) {
                add("runtime", word->size() > 2 ? std::optional(word->substr(2))
                               : has_next       ? std::optional(*++word)
                                                : std::nullopt);
            } else {
                add(key, !value && has_next && takes_next(key, word[1]) ? std::optional(*++word)
                                                                        : value);
            }
        }
        return left;
    }

private:
    static std::pair<std::string, std::optional<std::string>> key_and_value(
        const std::string& word) {
        const std::size_t start = std::min(word.find_first_not_of('-'), word.size());
        const std::size_t equals = word.find('=');
        if (equals == std::string::npos) return {word.substr(start), std::nullopt};
        return {word.substr(start, equals - start), word.substr(equals + 1)};
    }

    // After one dash, as against a letter with its value: -ioengine=sync, but -i100ms.
    static bool is_long(const std::string& key, bool has_value) {
        const bool is_word =
            key.size() > 1 &&
            key.find_first_not_of("abcdefghijklmnopqrstuvwxyz_-") == std::string::npos;
        return find_job_option(key) != nullptr || find_other_option(key) || (is_word && has_value);
    }

    // The value of an option that is not supported is not taken for a job file.
    static bool takes_next(const std::string& key, const std::string& next) {
        if (const JobOption* option = find_job_option(key)) return !option->value_name.empty();
        if (const std::optional<OtherOption> other = find_other_option(key))
            return other->needs_value;
        std::error_code absent;
        return !next.starts_with('-') && !std::filesystem::is_regular_file(next, absent);
    }

    void add(const std::string& key, const std::optional<std::string>& value) {
        if (key == "name" && value && !value->empty())
            return settings.push_back({Setting::Kind::kSection, *value});
        settings.push_back({Setting::Kind::kOption, key, value});
    }
};

}  // namespace

Command io_command() {
    const auto io = std::make_shared<IoCommand>();
    Command command{"io", "Read and write files or devices, with fio's options and job files",
                    io->options(), [io](const Argv&) { return io->run(); }};
    command.sift = [io](const Argv& words) { return io->sift(words); };
    return command;
}

}  // namespace systoll
