//! A bar on the terminal for files that take a while.

use std::fs::File;
use std::io::{IsTerminal, stderr};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::unpack::Bytes;

const QUIET_FOR: Duration = Duration::from_secs(1);

/// It is cleared when the last of those who share it lets go.
pub struct Progress(ProgressBar);

impl Progress {
    /// The one bar for all that is being read, if there is a terminal to show it on.
    pub fn shared() -> Option<Arc<Self>> {
        static SHOWN: Mutex<Weak<Progress>> = Mutex::new(Weak::new());
        let style = ProgressStyle::with_template("{bar:30} {percent:>3}% of {total_bytes}, {eta} left");
        let style = style.ok().filter(|_| stderr().is_terminal())?;
        let mut shown = SHOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let hidden = || ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden()).with_style(style);
        let progress = shown.upgrade().unwrap_or_else(|| Arc::new(Self(hidden())));
        *shown = Arc::downgrade(&progress);
        Some(progress)
    }

    pub fn expect(&self, bytes: u64) {
        self.0.inc_length(bytes);
    }

    pub fn count(&self, file: File) -> Bytes {
        Box::new(self.0.wrap_read(file))
    }

    pub fn show_if_slow(&self) {
        if self.0.is_hidden() && self.0.elapsed() > QUIET_FOR {
            self.0.set_draw_target(ProgressDrawTarget::stderr_with_hz(5));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
