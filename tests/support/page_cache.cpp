#include "page_cache.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "tracing.h"

namespace systoll::test {
namespace {

Mapping map_file(const std::string& path) {
    const Fd file(open(path.c_str(), O_RDWR));
    return Mapping(std::filesystem::file_size(path), file.get());
}

}  // namespace

Disk::Disk() : Scratch(in_test_guest() ? "/scratch" : "/var/tmp") {}

std::string Disk::cold_file(const std::string& name, std::uint64_t mib) const {
    std::string file = path(name);
    std::filesystem::create_directories(std::filesystem::path(file).parent_path());
    write_file(file, "");
    std::filesystem::resize_file(file, mib << 20);
    return file;
}

Mapping hold_pages(const std::string& path) {
    Mapping mapping = map_file(path);
    const std::span<char> bytes = mapping.as<char>();
    if (mlock(bytes.data(), bytes.size()) != 0) throw Error::system("mlock");
    return mapping;
}

double resident_pages(const std::string& path) {
    const Mapping mapping = map_file(path);
    const std::span<char> bytes = mapping.as<char>();
    std::vector<unsigned char> pages(bytes.size() / 4096);
    if (mincore(bytes.data(), bytes.size(), pages.data()) != 0) throw Error::system("mincore");
    return static_cast<double>(
        std::ranges::count_if(pages, [](unsigned char page) { return (page & 1) != 0; }));
}

double vmstat(const std::string& key) {
    return std::stod(field_of(read_file("/proc/vmstat").value(), key).value());
}

Json file_of(const Json& report, const std::string& path) {
    return one_with(report.at("cache").at("files"), {{"path", path}});
}

testing::AssertionResult near(const Json& value, double truth, double percent) {
    return between(value, truth * (1 - percent / 100), truth * (1 + percent / 100));
}

}  // namespace systoll::test
