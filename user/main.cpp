#include <malloc.h>

#include <exception>

#include "base/error.h"
#include "cli/command.h"

int main(int argc, char** argv) {
    using namespace systoll;  // NOLINT(google-build-using-namespace)
    // Merging small blocks as they are freed keeps the next Sample's rows together in memory.
    mallopt(M_MXFAST, 0);
    try {
        return parse_and_run(all_commands(), {argv + 1, argv + argc});
    } catch (const Error& error) {
        notify(error.what());
        if (!error.remedy().empty()) notify("remedy: " + error.remedy());
        return error.status();
    } catch (const std::exception& error) {
        notify(error.what());
        return kExitFailure;
    }
}
