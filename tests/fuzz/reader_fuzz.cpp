#include "read_everything.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    systoll::read_everything({reinterpret_cast<const char*>(data), size});
    return 0;
}
