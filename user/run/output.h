// Where a report goes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/private_file.h"
#include "run/argv.h"

namespace systoll {

struct OutputOptions {
    bool json = false;
    std::string path;
};

// Lets `--html NAME.html` stand for `--html -o NAME.html`, and refuses --json beside it.
void choose_html_output(OutputOptions& output, std::vector<std::string>& operands);

class Output {
public:
    // "-" is standard output.
    Output(const std::string& path, int default_fd);

    // Returns false once the reader has gone away.
    bool write(std::string_view text);
    // The terminal's, if it is wider than 80 columns.
    [[nodiscard]] std::size_t width() const;

private:
    PrivateFile file_;
};

}  // namespace systoll
