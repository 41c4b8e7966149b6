//! Keeps what the allocator holds for reuse from taking the process past its memory bound.
//!
//! jemalloc gives freed pages back over ten seconds, and no setting limits how many wait. Giving them back at once would
//! slow every job, so it is done only near the bound.

use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{fs, ptr, thread};

use weirstat_job::{Budget, Query};

const SHORTEST_WAIT: Duration = Duration::from_millis(25);
const LONGEST_WAIT: Duration = Duration::from_millis(500);
/// Left for what a fetch and a commit take between two looks.
const HEADROOM: usize = Budget::OVERHEAD / 2;

static BOUND: AtomicUsize = AtomicUsize::new(usize::MAX);

/// From now on, holds the process to the bounds of just these jobs and this query service.
pub fn keep_within(jobs: impl Iterator<Item = usize>, query: Option<&Query>) {
    static WATCHER: Once = Once::new();
    BOUND.store(jobs.chain(query.map(Query::memory_bound)).sum(), Ordering::Relaxed);
    WATCHER.call_once(|| drop(thread::spawn(watch)));
}

fn watch() {
    while let Some(resident) = resident_bytes() {
        let room = BOUND.load(Ordering::Relaxed).saturating_sub(resident + HEADROOM);
        if room == 0 {
            give_back_free_pages();
        }
        // Memory grows by less than a byte a nanosecond.
        thread::sleep(Duration::from_nanos(room as u64).clamp(SHORTEST_WAIT, LONGEST_WAIT));
    }
}

/// Only Linux tells.
fn resident_bytes() -> Option<usize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: usize = status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes << 10)
}

#[expect(unsafe_code, reason = "jemalloc's purge has no safe wrapper")]
fn give_back_free_pages() {
    // SAFETY: the call reads and writes no value. 4096 stands for all arenas.
    unsafe {
        tikv_jemalloc_sys::mallctl(c"arena.4096.purge".as_ptr(), ptr::null_mut(), ptr::null_mut(), ptr::null_mut(), 0);
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn pages_freed_between_ones_in_use_are_given_back() {
        let mut blocks: Vec<_> = (0..128).map(|_| Some(vec![1u8; 1 << 20])).collect();
        blocks.iter_mut().step_by(2).for_each(|block| *block = None);
        let before = resident_bytes().unwrap();
        give_back_free_pages();
        assert!(resident_bytes().unwrap() + (32 << 20) < before);
        std::hint::black_box(blocks);
    }
}
