// fmt's implementation, compiled once. Every other file includes only <fmt/core.h>.
#include <fmt/format-inl.h>

namespace fmt::detail {

template void vformat_to<char>(buffer<char>&, string_view, format_args, locale_ref);
template thousands_sep_result<char> thousands_sep_impl<char>(locale_ref);
template char decimal_point_impl<char>(locale_ref);

}  // namespace fmt::detail
