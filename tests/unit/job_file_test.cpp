#include "../support/scratch.h"
#include "base/error.h"
#include "gen/job_list.h"

namespace systoll {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class JobFile : public testing::Test {
protected:
    [[nodiscard]] JobList list_of(const std::string& text) const {
        test::write_file(folder_.path("job.fio"), text);
        return list_jobs(read_job_file(folder_.path("job.fio")));
    }

    [[nodiscard]] std::vector<IoOptions> jobs_of(Settings line,
                                                 std::initializer_list<const char*> files,
                                                 const std::optional<Setting>& swept = {}) const {
        for (const char* text : files) {
            test::write_file(folder_.path("job.fio"), text);
            std::ranges::move(read_job_file(folder_.path("job.fio")), std::back_inserter(line));
        }
        return list_jobs(line, {}, swept).jobs;
    }

    test::Scratch folder_;
};

TEST_F(JobFile, ReadsAsACleanOneHoweverItWasSaved) {
    const std::string clean =
        jobs_json(list_of("[global]\nbs=8k\n[a]\nrw=randrw\nnumjobs=3\n[b]\nstonewall\n").jobs);
    EXPECT_THAT(clean, HasSubstr(R"("name":"a","group":0,"numjobs":3,"rw":"randrw")"));
    EXPECT_THAT(clean, HasSubstr(R"("name":"b","group":1,"numjobs":1,"rw":"read")"));
    setenv("SYSTOLL_TEST_BLOCK", "8k", 1);
    test::write_file(folder_.path("common.fio"), "blocksize=8192\r\n");
    for (const char* text :
         {"[global]\r\nbs=8k\r\n[a]\r\nrw=randrw\r\nnumjobs=3\r\n[b]\r\nstonewall\r\n",
          "\xef\xbb\xbf[global]\rbs=8K\r[a]\rrw=randrw\rnumjobs=3\r[b]\rstonewall",
          "; x\n\n [global] # all\n\tbs = 8k ; small\n\n[a]\nrw =randrw#\nnumjobs= 3 \n[ b "
          "]\nstonewall \n\n",
          "[global]\nbs=${SYSTOLL_TEST_BLOCK}\n[a]\nreadwrite=randrw\nnumjobs=0x3\n[b]\nwait_for_"
          "previous=1\n",
          "[global]\ninclude common.fio\n[a]\nrw=randrw\nnumjobs=3\n[b]\nstonewall\n"})
        EXPECT_EQ(jobs_json(list_of(text).jobs), clean) << text;
}

TEST_F(JobFile, HasFiosUnits) {
    const IoOptions job =
        list_of("[a]\nbs=4KiB\nsize=2MB\nrate_iops=1k,\nthinktime=50\nruntime=2m\n").jobs.at(0);
    EXPECT_EQ(job.least_block(), 4000);
    EXPECT_EQ(job.size.amount, 2 << 20);
    EXPECT_THAT(job.rate_iops, testing::ElementsAre(1024, 0));
    EXPECT_EQ(job.think_ns, 50 * kMicrosecond);
    EXPECT_EQ(job.runtime_ns, 2 * kMinute);
}

TEST_F(JobFile, OnlyTheFirstGoesOnFromTheCommandLine) {
    const auto jobs = jobs_of({{Setting::Kind::kOption, "bs", "8k"}},
                              {"[global]\nrw=write\nfilename=x\nunlink=1\n[a]\n", "[b]\n[c]\n"});
    EXPECT_EQ(jobs.at(0).least_block(), 8192);
    EXPECT_EQ(jobs_json({jobs.at(1), jobs.at(2)}), jobs_json(list_of("[b]\n[c]\n").jobs));
    EXPECT_THAT(jobs.at(1).filenames, testing::IsEmpty());
    EXPECT_FALSE(jobs.at(1).unlink);
    EXPECT_THAT(groups_of(jobs), testing::ElementsAre(0, 1, 1));
}

TEST_F(JobFile, ExitallIsForTheWholeRun) {
    for (const char* second : {"[b]\n[c]\nexitall\n", "[b]\n[global]\nexitall\n"}) {
        for (const IoOptions& job : jobs_of({}, {"[a]\n", second}))
            EXPECT_TRUE(job.exit_all) << second;
    }
    EXPECT_FALSE(jobs_of({}, {"[a]\n"}).at(0).exit_all);
}

TEST_F(JobFile, ASweptValueIsOverEveryJobsOwn) {
    const auto jobs =
        jobs_of({}, {"[global]\ndirectory=own\nfilename=x\n[a]\n", "[b]\nfilename=y\n"},
                Setting{Setting::Kind::kOption, "directory", "swept"});
    EXPECT_THAT(jobs.at(0).filenames, testing::ElementsAre("swept/x"));
    EXPECT_THAT(jobs.at(1).filenames, testing::ElementsAre("swept/y"));
}

TEST_F(JobFile, WhatCannotBeReadSaysWhy) {
    std::string many;
    for (int i = 0; i < 5000; i++) many += "[a]\n";
    for (const auto& [text, reason] : std::initializer_list<std::pair<std::string, const char*>>{
             {"", "there is no job"},
             {"bs=4k\n[a]\n", "needs a [section] above it (job.fio:1)"},
             {"[a\n", "is written [name]"},
             {std::string("\xff\xfe[\0a\0]\0", 8), "UTF-16"},
             {"[a]\ninclude job.fio\n", "cannot begin a section"},
             {"[a]\nruntime=5min\n", "not a time as fio reads them"},
             {"[a]\nsize=(2*4k)\n", "not a whole number"},
             {"[a]\ntime_based\n", "needs a runtime (job a)"},
             {many, "at most 4096 jobs"},
             {std::string(kLargestJobFile + 1, '\n'), "past 1 MiB"}})
        EXPECT_THAT(([&, &content = text] { (void)list_of(content); }),
                    ThrowsMessage<Error>(HasSubstr(reason)));
    EXPECT_THAT([] { read_job_file("/dev/zero"); }, ThrowsMessage<Error>(HasSubstr("past 1 MiB")));
}

}  // namespace
}  // namespace systoll
