//! What all the test programs share.
#![allow(dead_code, reason = "no test program uses all of it")]

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use serde_json::Value as Json;
use weirstat_job::{Job, JobFile};
use weirstat_service::Entry;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The job `j`, from its settings as the inside of a YAML map.
pub fn try_job(settings: &str) -> Result<Job, String> {
    let file =
        JobFile::parse(&format!("jobs: {{j: {{{settings}}}}}"), Path::new("jobs.yaml"), [].into(), weirstat::SERVICES);
    file.map(|mut file| file.jobs.remove(0)).map_err(|error| error.to_string())
}

pub fn job(settings: &str) -> Arc<Job> {
    Arc::new(try_job(settings).unwrap())
}

/// Every trial of every service in the table, and of what the engine adds to them, by name, as a job's settings.
pub fn trials() -> Vec<(String, String)> {
    let of = |service: &'static Entry| {
        assert!(!service.trials.is_empty(), "{} has no trials", service.name);
        service.trials.iter().enumerate().map(move |(number, trial)| {
            let input = if trial.contains("inputs:") { "" } else { ", input: {topic: events, time: ts}" };
            (format!("{}-{number}", service.name), format!("service: {}, {trial}{input}", service.name))
        })
    };
    let sums = "service: window, aggregates: {n: count(*), total: sum(amount)}, input: {topic: events, time: ts}";
    let of_engine = [
        ("count", "group_by: group, window: {records: 6, every: 2}"),
        ("session", "group_by: key, window: {gap: 3s}"),
        ("decay", "window: {half_life: 10s}"),
        ("history", "history: {4s: 8s, 12s: 1h}"),
    ];
    let of_engine = of_engine.map(|(name, settings)| (format!("{name}-0"), format!("{sums}, {settings}")));
    weirstat::SERVICES.iter().flat_map(of).chain(of_engine).collect()
}

pub fn parse(json: &[u8]) -> Json {
    serde_json::from_slice(json).unwrap_or_else(|error| panic!("{error}: {}", String::from_utf8_lossy(json)))
}

/// What a compacted topic keeps of results: the last of each key, unless that is a tombstone.
pub fn latest<'a>(messages: impl IntoIterator<Item = (Option<&'a [u8]>, Option<&'a [u8]>)>) -> BTreeMap<String, Json> {
    let mut kept = BTreeMap::new();
    for (key, value) in messages {
        let key = String::from_utf8_lossy(key.expect("a result has a key")).into_owned();
        match value {
            Some(value) => kept.insert(key, parse(value)),
            None => kept.remove(&key),
        };
    }
    kept
}

/// A scratch folder to run the `weirstat` command in. `$WEIRSTAT` may name another build of it.
pub struct Folder(tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// The lines of a run that must have succeeded.
    #[track_caller]
    pub fn outputs(&self) -> Vec<Json> {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self.stdout.lines().map(|line| parse(line.as_bytes())).collect()
    }

    /// One part of each output, by its JSON pointer.
    #[track_caller]
    pub fn each(&self, pointer: &str) -> Json {
        self.outputs().iter().map(|output| output.pointer(pointer).cloned().unwrap_or_default()).collect()
    }

    #[track_caller]
    pub fn assert_says(&self, status: i32, phrases: &[&str]) {
        assert_eq!(self.status, status, "{}", self.stderr);
        phrases
            .iter()
            .for_each(|phrase| assert!(self.stderr.contains(phrase), "`{phrase}` is not in: {}", self.stderr));
    }
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap()).into_owned()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(std::env::var("WEIRSTAT").unwrap_or(env!("CARGO_BIN_EXE_weirstat").to_owned()));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).env("TZ", "Pacific/Chatham");
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        finish(self.command(arguments), b"")
    }
}

pub fn finish(mut command: Command, stdin: &[u8]) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || pipe.write_all(stdin));
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { status: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// Runs the job `j` on one file.
pub fn run_on(settings: &str, name: &str, content: impl AsRef<[u8]>) -> Ran {
    let folder = Folder::new();
    folder.write("jobs.yaml", format!("jobs: {{j: {{{settings}}}}}")).write(name, content);
    folder.run(&format!("run jobs.yaml --input {name}"))
}

pub fn lines<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string() + "\n").collect()
}

/// A number from the environment, for running a test at a larger size or on one seed.
pub fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap())
}

/// The most memory that a running process has had resident.
pub fn peak_resident(process: u32) -> Option<usize> {
    let kibibytes = if cfg!(target_os = "linux") {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.replace("kB", "")
    } else {
        // Only the present size is to be had here, so callers ask often.
        String::from_utf8(Command::new("ps").args(["-o", "rss=", "-p", &process.to_string()]).output().ok()?.stdout)
            .ok()?
    };
    Some(kibibytes.trim().parse::<usize>().ok()? << 10)
}

/// Waits for a process, and gives its exit status and its peak resident memory.
pub fn watch_memory(child: &mut std::process::Child) -> (i32, usize) {
    let mut peak = 0;
    loop {
        peak = peak.max(peak_resident(child.id()).unwrap_or(0));
        if let Some(status) = child.try_wait().unwrap() {
            return (status.code().unwrap_or(-1), peak);
        }
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}

/// Whether a trial leaves its groups and windows to the test.
pub fn takes_windows(settings: &str) -> bool {
    !settings.contains("window:") && job(settings).summary().is_some()
}
