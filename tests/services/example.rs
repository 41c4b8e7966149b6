//! The service that docs/adding-a-service.md shows.

use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use weirstat_job::JobFile;
use weirstat_record::json::Reader;
use weirstat_service::Entry;

use crate::Bench;
use crate::support::root;

#[test]
fn the_page_shows_the_whole_crate_and_it_is_short() {
    let read = |path: &str| std::fs::read_to_string(root().join("docs").join(path)).unwrap();
    let [manifest, source] = ["example-service/Cargo.toml", "example-service/src/lib.rs"].map(read);
    assert!(read("adding-a-service.md").contains(&manifest) && read("adding-a-service.md").contains(&source));
    assert!(manifest.lines().count() + source.lines().count() < 100);
}

#[test]
fn it_gives_the_geometric_mean_however_the_records_are_split() {
    let (text, table) = (
        "jobs: {j: {service: geometric-mean, field: v, input: {topic: t}}}",
        [Entry::of::<weirstat_geometric_mean_example::Settings>()],
    );
    let job = Arc::new(JobFile::parse(text, Path::new("jobs.yaml"), [].into(), &table).unwrap().jobs.remove(0));
    let mut bench = Bench { reader: Reader::new(&job.fields, &[]), job };
    for parts in 1..4 {
        let records = [2, 8, 32].map(|v| (0, json!({ "v": v }).to_string()));
        assert_eq!(bench.summarize(records, |offset| offset % parts), json!({ "mean": 8 }));
    }
}
