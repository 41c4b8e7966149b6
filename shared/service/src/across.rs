//! Conditions over several records.
