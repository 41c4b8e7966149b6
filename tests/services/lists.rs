//! Allow and deny lists.

#[path = "../support/lists.rs"]
mod filter;

use filter::Filter;

#[test]
fn eight_bits_a_key_give_no_false_negative_and_the_textbook_rate() {
    let mut filter = Filter::new("allow: {file: f}, error: 0.0216");
    filter.load_addresses(1_000_000).unwrap();
    assert!((990_000..=1_000_000).contains(&filter.list().size().1), "{:?}", filter.list().size());
    assert_eq!(filter.share_passing(0..1_000_000), 1.0);
    let false_positives = filter.share_passing(1_000_000..2_000_000);
    assert!((false_positives - 0.0216).abs() < 0.0006, "{false_positives}");
}

#[test]
fn a_filter_with_a_cache_line_for_each_key_keeps_its_error_too() {
    for error in [0.05, 0.0005] {
        let mut filter = Filter::new(&format!("allow: {{file: f}}, error: {error}"));
        filter.load_addresses(2_000_000).unwrap();
        assert_eq!(filter.share_passing((0..2_000_000).step_by(7)), 1.0);
        let false_positives = filter.share_passing(2_000_000..5_000_000);
        assert!((0.8..1.1).contains(&(false_positives / error)), "{false_positives}");
    }
}

#[test]
fn a_hundred_million_keys_keep_their_error() {
    let mut filter = Filter::new("allow: {file: f}, error: 0.001");
    filter.load_addresses(100_000_000).unwrap();
    assert_eq!(filter.share_passing((0..100_000_000).step_by(997)), 1.0);
    let false_positives = filter.share_passing(100_000_000..101_000_000);
    assert!((false_positives - 0.001).abs() < 0.00015, "{false_positives}");
}

#[test]
fn a_deny_list_is_exact_and_stops_when_too_large_unless_an_error_is_set() {
    let mut exact = Filter::new("deny: {file: f}");
    exact.load_addresses(100_000).unwrap();
    assert_eq!((exact.share_passing(0..100_000), exact.share_passing(100_000..900_000)), (0.0, 1.0));
    assert!(Filter::new("deny: {file: f}, memory: 1MiB").load_addresses(100_000).unwrap_err().contains("`error`"));

    let mut loose = Filter::new("deny: {file: f}, memory: 1MiB, error: 0.01");
    loose.load_addresses(100_000).unwrap();
    assert_eq!(loose.share_passing(0..100_000), 0.0);
    assert!((loose.share_passing(100_000..300_000) - 0.99).abs() < 0.002);
}

#[test]
fn a_removal_counts_at_once_and_many_ask_for_a_rebuild() {
    let mut filter = Filter::new("allow: {topic: l}");
    let entries = [("a", true), ("b", true), ("B", false), ("c", false), ("Ç", true)];
    filter.load(|list| entries.iter().for_each(|(key, listed)| list.set(key, *listed))).unwrap();
    assert_eq!(["A", "b", "c", "ç"].map(|key| filter.passes(key)), [true, false, false, true]);
    [("a", false), ("b", true)].into_iter().for_each(|(key, listed)| filter.list().set(key, listed));
    assert_eq!((["a", "b"].map(|key| filter.passes(key)), filter.list().is_worn()), ([false, true], false));

    filter.load_addresses(5000).unwrap();
    (0..2000).for_each(|number| filter.list().set(&format!("{number}@example.com"), false));
    assert!(filter.list().is_worn() && filter.share_passing(0..2000) == 0.0);
}

#[test]
fn a_list_that_keeps_growing_asks_for_a_rebuild_before_it_errs_too_often() {
    let mut filter = Filter::new("allow: {topic: l}, error: 0.01");
    filter.load_addresses(10_000).unwrap();
    let worn_at = (0..100_000).find(|number| {
        filter.list().set(&number.to_string(), true);
        filter.list().is_worn()
    });
    assert!(worn_at > Some(2000) && filter.share_passing(10_000..210_000) < 0.012, "{worn_at:?}");
}

#[test]
fn an_allow_list_with_nothing_left_is_refused() {
    let emptied = Filter::new("allow: {topic: l}")
        .load(|list| [true, false].into_iter().for_each(|listed| list.set("a", listed)));
    assert!(emptied.unwrap_err().contains("empty"));
}

#[test]
fn an_entry_that_is_a_number_lists_its_key_too() {
    let mut filter = Filter::new("deny: {topic: list}");
    filter.load(|list| list.set_written("1.10", true)).unwrap();
    assert_eq!(["1.10", "1.1", "1.100"].map(|key| filter.passes(key)), [false, false, true]);
    filter.list().set_written("1.10", false);
    assert!(filter.passes("1.10") && filter.passes("1.1"));
}
