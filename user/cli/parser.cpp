#include <CLI/CLI.hpp>

#include <algorithm>

#include "base/error.h"
#include "base/version.h"
#include "cli/command.h"
#include "cli/suggestion.h"

namespace systoll {
namespace {

constexpr std::array<std::string_view, 4> kOwnFlags{"-h", "--help", "-V", "--version"};

constexpr const char* kOpening =
    R"(systoll says why a program is slow, and what it pays to cross into the kernel.

  sudo systoll                    Watch the whole host, live
  sudo systoll stat -p PID -d 10  Diagnose one program for ten seconds
  sudo systoll stat -- CMD...     Run a command, and diagnose it
)";

void add_option(CLI::App& app, const Option& option) {
    if (option.value_name.empty()) {
        app.add_flag_function(
            option.names, [&option](std::int64_t count) { option.take(count > 0 ? "1" : "0"); },
            option.help);
        return;
    }
    const auto take_all = [&option](const std::vector<std::string>& values) {
        try {
            for (const std::string& value : values) option.take(value);
        } catch (const Error& error) {
            throw Error::usage(
                option.names.substr(option.names.rfind(',') + 1) + ": " + error.what(),
                error.remedy());
        }
        return true;
    };
    app.add_option(option.names, CLI::callback_t(take_all), option.help)
        ->option_text(option.value_name)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->allow_extra_args(option.many);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the table of commands
void add_command(CLI::App& parent, const Command& command, const Command*& chosen) {
    CLI::App& app = *parent.add_subcommand(command.name, command.summary);
    for (const Option& option : command.options) add_option(app, option);
    for (const Command& subcommand : command.subcommands) add_command(app, subcommand, chosen);
    if (command.launches) app.footer("After the options, -- CMD... runs a command and traces it.");
    if (command.run) app.callback([&chosen, &command] { chosen = &command; });
}

void sift(const std::vector<Command>& commands, Argv& words) {
    const std::vector<Command>* level = &commands;
    for (auto word = words.begin(); word != words.end();) {
        const auto command = std::ranges::find(*level, *word++, &Command::name);
        if (command == level->end()) return;
        if (command->sift) {
            const Argv left = command->sift({word, words.end()});
            words.insert(words.erase(word, words.end()), left.begin(), left.end());
            return;
        }
        level = &command->subcommands;
    }
}

// The command that was given, and its whole name.
std::pair<const CLI::App*, std::string> innermost(const CLI::App& app) {
    std::string name = app.get_name();
    const CLI::App* level = &app;
    while (!level->get_subcommands().empty()) {
        level = level->get_subcommands().front();
        name += ' ' + level->get_name();
    }
    return {level, name};
}

std::string did_you_mean(const CLI::App& level, const std::string& word) {
    std::vector<std::string> known;
    for (const CLI::App* command : level.get_subcommands({})) known.push_back(command->get_name());
    for (const CLI::Option* option : level.get_options()) {
        for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
    const std::optional<std::string> nearest = nearest_word(word, known);
    return nearest ? "did you mean " + *nearest + "? If not, " : "";
}

// Throws if some word was not understood.
void refuse_extras(const CLI::App& app) {
    const Argv extra = app.remaining(true);
    if (extra.empty()) return;
    const auto [level, command] = innermost(app);
    const std::string word =
        extra[0].starts_with('-') ? extra[0].substr(0, extra[0].find('=')) : extra[0];
    const std::string remedy = did_you_mean(*level, word) + "see " + command + " --help";
    if (word.starts_with('-')) throw Error::usage(command + " does not support " + word, remedy);
    throw Error::usage("'" + word + "' was not expected",
                       remedy + "; a command to trace goes after --");
}

}  // namespace

int parse_and_run(const std::vector<Command>& commands, Argv words) {
    const auto dashes = std::ranges::find(words, "--");
    const bool has_dashes = dashes != words.end();
    const Argv launched(has_dashes ? dashes + 1 : dashes, words.end());
    words.erase(dashes, words.end());
    const bool asks_help = !words.empty() && words[0] == "help";
    if (asks_help) {
        words.erase(words.begin());
        words.emplace_back("--help");
    }
    if (words.empty() ||
        (words[0].starts_with('-') && std::ranges::count(kOwnFlags, words[0]) == 0))
        words.insert(words.begin(), commands.front().name);
    sift(commands, words);

    CLI::App app(kOpening, "systoll");
    app.require_subcommand(0, 1);
    app.set_version_flag("-V,--version", std::string("systoll ") + kVersion);
    app.get_formatter()->column_width(26);
    const Command* chosen = nullptr;
    for (const Command& command : commands) add_command(app, command, chosen);
    try {
        std::ranges::reverse(words);  // as CLI11 takes them
        app.parse(words);
    } catch (const CLI::Success& help) {
        if (asks_help) refuse_extras(app);
        return app.exit(help);
    } catch (const CLI::ParseError& error) {
        refuse_extras(app);
        throw Error::usage(error.what(), "see " + innermost(app).second + " --help");
    }
    if (chosen == nullptr) {
        std::cerr << app.help();
        return kExitUsage;
    }
    if (has_dashes && !chosen->launches)
        throw Error::usage(chosen->name + " does not run a command", "use systoll stat -- CMD");
    if (has_dashes && launched.empty()) throw Error::usage("no command follows --");
    return chosen->run(launched);
}

}  // namespace systoll
