use weirstat_service::Entry;

/// The table of services. A line here also enrols a service in the reference, the simulator and the tests of the laws.
pub const SERVICES: &[Entry] = &[
    Entry::of::<weirstat_classify::Settings>(),
    Entry::of::<weirstat_cluster::Settings>(),
    Entry::of::<weirstat_distinct::Settings>(),
    Entry::of::<weirstat_filter::Settings>(),
    Entry::of::<weirstat_heavy_hitters::Settings>(),
    Entry::of::<weirstat_histogram::Settings>(),
    Entry::of::<weirstat_itemsets::Settings>(),
    Entry::of::<weirstat_join::Settings>(),
    Entry::of::<weirstat_moments::Settings>(),
    Entry::of::<weirstat_outliers::Settings>(),
    Entry::of::<weirstat_pattern::Settings>(),
    Entry::of::<weirstat_quantiles::Settings>(),
    Entry::of::<weirstat_sample::Settings>(),
    Entry::of::<weirstat_sensors::Settings>(),
    Entry::of::<weirstat_window::Settings>(),
];
