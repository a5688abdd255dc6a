// Commands and their options as data. Only parser.cpp knows the parsing library.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "run/argv.h"

namespace systoll {

struct Option {
    std::string names;       // "-p,--pid"
    std::string value_name;  // empty for a flag, whose value is "1", or "0" as in --flag=0
    std::string help;
    std::function<void(const std::string&)> take;  // called for each value; may throw a usage Error
    bool many = false;                             // takes several words
    std::vector<std::string> choices = {};         // NOLINT(readability-redundant-member-init)
};
using Options = std::vector<Option>;

struct Command {
    std::string name;
    std::string summary;
    Options options;
    std::function<int(const Argv&)> run;
    bool launches = false;                  // accepts "-- CMD..."
    std::vector<Command> subcommands = {};  // NOLINT(readability-redundant-member-init)
    // For options whose order matters: it is given the words first, and returns those that it
    // leaves.
    std::function<Argv(const Argv&)> sift = nullptr;
};

// Each stores into `target`, which must outlive the parse.
Option flag(std::string names, std::string help, bool& target, bool value = true);
Option text_option(std::string names, std::string value_name, std::string help,
                   std::string& target);
Option choice_option(std::string names, const std::string& help, std::string& target,
                     const std::vector<std::string>& choices);
Option time_option(std::string names, std::string help, std::uint64_t& target_ns,
                   std::uint64_t shortest_ns);
Option size_option(std::string names, std::string help, std::uint64_t& target);
Option count_option(std::string names, std::string help, std::uint64_t& target, std::uint64_t least,
                    std::uint64_t most);

Option ids_option(std::string names, std::string value_name, std::string help,
                  std::vector<int>& ids);
Option list_option(std::string names, std::string value_name, std::string help,
                   std::vector<std::string>& list);
Option percent_option(std::string names, std::string help, double& target, double least);
// Words that follow no option.
Option operands(std::string name, std::string help, std::vector<std::string>& words);

inline Options operator+(Options left, const Options& right) {
    left.insert(left.end(), right.begin(), right.end());
    return left;
}

Command top_command();
Command stat_command();
Command calibrate_command();
Command gen_command();
Command record_command();
Command report_command();
Command compare_command();
Command trial_command();
Command doctor_command();
Command serve_command();
Command manual_command();
// The first is the default.
std::vector<Command> all_commands();

// Returns the exit status.
int parse_and_run(const std::vector<Command>& commands, Argv words);

}  // namespace systoll
