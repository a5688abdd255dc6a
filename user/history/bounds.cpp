#include "history/bounds.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/private_file.h"
#include "history/catalog.h"

namespace systoll {
namespace {

void remove_bounds(const Fd& folder) {
    const Fd file(openat(folder.get(), kBoundsName, kHistoryReadFlags));
    if (file && begins_like_an_entry(read_at(file, 0, sizeof(Label))))
        unlinkat(folder.get(), kBoundsName, 0);
}

}  // namespace

std::optional<Bounds> read_bounds(const std::string& folder) {
    const Fd file(open((folder + '/' + kBoundsName).c_str(), kHistoryReadFlags));
    const std::optional<Label> oldest = read_label(read_at(file, 0, sizeof(Label)));
    const std::optional<Label> newest = read_label(read_at(file, sizeof(Label), sizeof(Label)));
    return oldest && newest ? std::optional(Bounds{*oldest, *newest}) : std::nullopt;
}

void BoundsWriter::write(const Fd& folder, const std::optional<Bounds>& bounds) {
    // Root writes only to a file of its own making, since the folder may be a user's.
    if (bounds && !file_) {
        remove_bounds(folder);
        file_ = create_private_file(folder.get(), kBoundsName);
    }
    if (bounds) {
        const std::string bytes = pack_label(bounds->oldest) + pack_label(bounds->newest);
        if (pwrite(file_.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes)) return;
    }
    file_.reset();
    remove_bounds(folder);
}

}  // namespace systoll
