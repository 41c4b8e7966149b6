//! Questions asked afterwards.
