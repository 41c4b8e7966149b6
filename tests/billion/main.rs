//! The textbook's spam filter at its full size: `cargo test --test billion -- --nocapture`.

#[path = "../support/lists.rs"]
mod filter;
#[path = "../support/mod.rs"]
mod support;

const BILLION: u64 = 1_000_000_000;

#[test]
fn a_billion_addresses_fit_a_gigabyte() {
    let mut filter = filter::Filter::new("allow: {file: f}, error: 0.0216, memory: 1GB");
    filter.load_addresses(BILLION).unwrap();
    let (false_positives, resident) =
        (filter.share_passing(BILLION..BILLION + 10_000_000), support::peak_resident(std::process::id()));
    println!(
        "{} bytes, {resident:?} resident, {:.3}% false positives",
        filter.list().size().1,
        100.0 * false_positives
    );
    assert_eq!(filter.share_passing((0..BILLION).step_by(101)), 1.0);
    assert!((false_positives - 0.0216).abs() < 0.0003);
    assert!(resident.unwrap() <= BILLION as usize + weirstat_job::Budget::OVERHEAD);
}
