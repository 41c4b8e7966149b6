//! Clusters, itemsets and trees, against exact answers.

mod classify;
mod cluster;
mod itemsets;
