//! Stored bytes of any content decode or are refused, even with a right checksum.
#![no_main]

use std::sync::LazyLock;

use weirstat_job::JobFile;
use weirstat_service::Entry;

const SERVICES: &[Entry] = &[
    Entry::of::<weirstat_distinct::Settings>(),
    Entry::of::<weirstat_heavy_hitters::Settings>(),
    Entry::of::<weirstat_moments::Settings>(),
    Entry::of::<weirstat_sample::Settings>(),
    Entry::of::<weirstat_window::Settings>(),
];

static FILE: LazyLock<JobFile> = LazyLock::new(|| {
    let job = |it: &Entry| format!("{0}: {{service: {0}, input: {{topic: t}}, {1}}}", it.name, it.trials[0]);
    let text = format!("jobs: {{{}}}", SERVICES.iter().map(job).collect::<Vec<_>>().join(", "));
    JobFile::parse(&text, "jobs.yaml".as_ref(), [].into(), SERVICES).unwrap()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    weirstat_engine::decode_as_each_stored_type(bytes);
    for summary in FILE.jobs.iter().filter_map(|job| job.summary()) {
        if let Some(synopsis) = summary.restore(bytes) {
            summary.bytes(&synopsis);
        }
    }
});
