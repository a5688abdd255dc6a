#include "cli/command.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace systoll {

std::vector<Command> all_commands() {
    return {top_command(),
            stat_command(),
            calibrate_command(),
            gen_command(),
            record_command(),
            report_command(),
            compare_command(),
            trial_command(),
            serve_command(),
            doctor_command(),
            manual_command(),
            // The parser turns it into --help.
            {"help", "Print this, or a command's options: systoll help stat", {}, nullptr}};
}

Option flag(std::string names, std::string help, bool& target, bool value) {
    return {std::move(names), "", std::move(help),
            [&target, value](const std::string& text) { target = parse_switch(text) == value; }};
}

Option text_option(std::string names, std::string value_name, std::string help,
                   std::string& target) {
    return {std::move(names), std::move(value_name), std::move(help),
            [&target](const std::string& text) { target = text; }};
}

Option choice_option(std::string names, const std::string& help, std::string& target,
                     const std::vector<std::string>& choices) {
    return {std::move(names),
            "WORD",
            help + ": " + join(choices, ", "),
            [&target, choices](const std::string& text) {
                if (std::ranges::count(choices, text) == 0) {
                    throw Error::usage(fmt::format("'{}' is not supported", text),
                                       "choose one of " + join(choices, ", "));
                }
                target = text;
            },
            false,
            choices};
}

Option time_option(std::string names, std::string help, std::uint64_t& target_ns,
                   std::uint64_t shortest_ns) {
    return {std::move(names), "TIME", std::move(help),
            [&target_ns, shortest_ns](const std::string& text) {
                target_ns = parse_time_ns(text);
                if (target_ns >= shortest_ns) return;
                throw Error::usage(
                    fmt::format("'{}' is too short", text),
                    "give at least " + format_time(static_cast<double>(shortest_ns)));
            }};
}

Option size_option(std::string names, std::string help, std::uint64_t& target) {
    return {std::move(names), "SIZE", std::move(help),
            [&target](const std::string& text) { target = parse_bytes(text); }};
}

Option count_option(std::string names, std::string help, std::uint64_t& target, std::uint64_t least,
                    std::uint64_t most) {
    return {std::move(names), "N", std::move(help),
            [&target, least, most](const std::string& text) {
                target = parse_count(text);
                if (target >= least && target <= most) return;
                throw Error::usage(fmt::format("'{}' is out of range", text),
                                   target < least ? fmt::format("give at least {}", least)
                                                  : fmt::format("give at most {}", most));
            }};
}

Option ids_option(std::string names, std::string value_name, std::string help,
                  std::vector<int>& ids) {
    const auto take = [&ids](const std::string& list) {
        const char* remedy =
            "give ids such as 12,34; if they come from pidof, check that it found the program";
        const std::vector<std::string> words = split(list, ", \t\n");
        if (words.empty()) throw Error::usage("the list is empty", remedy);
        for (const std::string& word : words) {
            const std::uint64_t id = to_number(word).value_or(0);
            if (id == 0 || id > INT32_MAX)
                throw Error::usage(fmt::format("'{}' is not an id", word), remedy);
            ids.push_back(static_cast<int>(id));
        }
    };
    return {std::move(names), std::move(value_name), std::move(help), take, true};
}

Option list_option(std::string names, std::string value_name, std::string help,
                   std::vector<std::string>& list) {
    return {std::move(names), std::move(value_name), std::move(help),
            [&list](const std::string& item) { list.push_back(item); }};
}

Option percent_option(std::string names, std::string help, double& target, double least) {
    return {std::move(names), "PERCENT", std::move(help),
            [&target, least](const std::string& text) {
                target = parse_percent(text);
                if (target < least)
                    throw Error::usage(fmt::format("'{}' is too small", text),
                                       fmt::format("give at least {:g}%", least));
            }};
}

Option operands(std::string name, std::string help, std::vector<std::string>& words) {
    Option option = list_option(std::move(name), " ", std::move(help), words);
    option.many = true;
    return option;
}

}  // namespace systoll
