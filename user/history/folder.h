// The files of a history, for its one writer. They are only ever added to, or deleted whole.
#pragma once

#include <array>
#include <string>

#include "core/recording.h"
#include "history/bounds.h"
#include "history/catalog.h"
#include "history/retention.h"

namespace systoll {

class HistoryFolder {
public:
    // Makes it if need be. Throws if another process is writing it.
    HistoryFolder(std::string path, Keep keep);

    // Takes on the files that earlier writers left. Returns the place at which they stopped.
    std::uint64_t adopt(const Catalog& catalog);
    // What is appended from now on goes to new files, which begin with this.
    void set_header(const RecordingHeader& header);
    // Whether that entry would be the first of a file.
    [[nodiscard]] bool begins_file(const Label& label) const;
    // If these throw, the entry is not there.
    void append(const Label& label, std::string entry);
    // A sum that is still growing has a file to itself, which goes once a longer one is written.
    void add_partial_sum(const Label& label, std::string entry);
    // Deletes what must go. Returns a level whose pending sum must be written before more can.
    std::optional<std::uint8_t> expire(std::uint64_t now_ns, const PendingSums& pending);
    [[nodiscard]] bool has_dropped_past() const { return has_dropped_past_; }

private:
    struct OpenFile : StoredFile {
        Fd fd;
    };

    void lock();
    [[nodiscard]] OpenFile create(const Label& first, bool is_partial) const;
    void write_entry(OpenFile& file, const Label& label, std::string entry);
    void widen_bounds(const Label& sample);
    void remove(const std::string& name) const;

    std::string path_;
    Fd folder_;
    Fd lock_;
    Retention retention_;
    std::optional<Bounds> bounds_;
    BoundsWriter bounds_file_;
    bool has_dropped_past_ = false;
    std::string header_line_;
    std::array<OpenFile, kFindingSeries + 1> open_;
};

}  // namespace systoll
