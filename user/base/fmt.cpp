// fmt's implementation, compiled once. Every other file includes only <fmt/core.h>.
#include <fmt/format-inl.h>

template void fmt::detail::vformat_to<char>(fmt::detail::buffer<char>&, fmt::string_view,
                                            fmt::format_args, fmt::detail::locale_ref);
