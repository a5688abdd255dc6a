// The files of a history, for its one writer. They are only ever added to, or deleted whole.
#pragma once

#include <array>
#include <string>

#include "core/recording.h"
#include "history/catalog.h"
#include "history/retention.h"

namespace systoll {

class HistoryFolder {
public:
    // Makes it if need be. Throws if another process is writing it.
    HistoryFolder(std::string path, Keep keep);

    // Takes on the files that earlier writers left.
    void adopt(const Catalog& catalog);
    // What is appended from now on goes to new files, which begin with this.
    void set_header(const RecordingHeader& header);
    // Whether the next entry of that series will be the first of a file.
    [[nodiscard]] bool begins_file(std::uint8_t series) const { return !open_.at(series).fd; }
    // If it throws, the entry is not there.
    void append(const Label& label, std::string_view lines);
    void expire(std::uint64_t now_ns);

private:
    struct OpenFile : StoredFile {
        Fd fd;
    };

    void lock();
    void remove(const std::string& name) const;

    std::string path_;
    Fd folder_;
    Fd lock_;
    Retention retention_;
    std::string header_line_;
    std::array<OpenFile, kFindingSeries + 1> open_;
};

}  // namespace systoll
