// The options of fio that gen io takes without acting on them, or refuses for safety.
#include <map>

#include "base/text.h"
#include "gen/job_options.h"

namespace systoll {
namespace {

using enum OtherOption::Kind;

struct Family {
    std::string_view names;  // one that ends in = needs a value
    OtherOption::Kind kind;
    std::string_view note = {};
};

constexpr std::array kFamilies{
    Family{"description= output-format= minimal append-terse terse-version= eta= eta-newline= "
           "eta-interval= status-interval= bandwidth-log warnings-fatal per_job_logs= write_bw_log "
           "write_lat_log write_iops_log write_hist_log log_avg_msec= log_hist_msec= "
           "log_hist_coarseness= log_max_value= log_offset= log_prio= log_compression= "
           "log_store_compressed= log_unix_epoch= bwavgtime= iopsavgtime= disk_util= disable_lat= "
           "disable_clat= disable_slat= disable_bw= disable_bw_measurement= clat_percentiles= "
           "lat_percentiles= slat_percentiles= percentile_list= significant_figures= "
           "unified_rw_reporting= unit_base= stats= verify_dump= verify_state_save=",
           kOutput},
    Family{"thread", kNoted, "each job is a process"},
    Family{"refill_buffers scramble_buffers=", kNoted,
           "what is written is a fixed pattern, which compresses well"},
    Family{"random_generator= allrandrepeat= softrandommap=", kNoted,
           "the random order is systoll's own"},
    Family{"registerfiles", kNoted, "io_uring's files are always registered"},
    Family{"create_serialize= alloc-size= max-jobs=", kNoted,
           "files and jobs are always set up one at a time"},
    Family{"verify_fatal= exitall_on_error", kNoted, "any error ends the run"},
    Family{"exec_prerun= exec_postrun= program= arguments= trigger= trigger-remote= trigger-file=",
           kCommand},
};

}  // namespace

std::optional<OtherOption> find_other_option(std::string_view name) {
    static const auto by_name = [] {
        std::map<std::string, OtherOption, std::less<>> options;
        for (const auto& [names, kind, note] : kFamilies) {
            for (const std::string& each : split(names, " "))
                options.emplace(each.substr(0, each.find('=')),
                                OtherOption{kind, each.ends_with('='), note});
        }
        return options;
    }();
    const auto found = by_name.find(name);
    return found != by_name.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace systoll
