//! A running `weirstat`.
#![allow(dead_code, reason = "no test program uses all of it")]

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};

use serde_json::Value as Json;
use tempfile::NamedTempFile;

use super::broker::eventually;
use crate::support::{Ran, parse};

pub struct Replica {
    pub child: Child,
    log: NamedTempFile,
}

impl Replica {
    pub fn start(mut command: Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        Self {
            child: command.env("WEIRSTAT_HTTP__LISTEN", "127.0.0.1:0").stderr(log.reopen().unwrap()).spawn().unwrap(),
            log,
        }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    #[track_caller]
    pub fn wait_for_log(&self, phrase: &str) {
        eventually(phrase, || self.log().contains(phrase));
    }

    pub fn address(&self) -> String {
        self.wait_for_log("/metrics");
        self.log().split("http://").nth(1).unwrap().split('/').next().unwrap().to_owned()
    }

    /// The status and the body.
    pub fn get(&self, path: &str) -> (u16, String) {
        let (status, _, body) = self.get_with(path, &[]);
        (status, body)
    }

    /// The status, the headers and the body.
    pub fn get_with(&self, path: &str, headers: &[&str]) -> (u16, String, String) {
        let (mut stream, mut response) = (TcpStream::connect(self.address()).unwrap(), String::new());
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        write!(stream, "GET {path} HTTP/1.0\r\n{headers}\r\n").unwrap();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), head.to_owned(), body.to_owned())
    }

    /// The status and the JSON of a path under `/api/jobs`, which is escaped here.
    pub fn api(&self, path: &str) -> (u16, Json) {
        let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"/?&=".contains(&byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        };
        let (status, body) = self.get(&format!("/api/jobs{}", path.bytes().map(escape).collect::<String>()));
        (status, parse(body.as_bytes()))
    }

    /// The results of a question that must be answered.
    #[track_caller]
    pub fn ask(&self, job: &str, parameters: &str) -> Vec<Json> {
        let (status, answer) = self.api(&format!("/{job}/results?{parameters}"));
        assert_eq!(status, 200, "{parameters}: {answer}");
        answer.as_array().unwrap().clone()
    }

    /// One part of each of those results, by its JSON pointer.
    #[track_caller]
    pub fn ask_each(&self, job: &str, parameters: &str, pointer: &str) -> Json {
        self.ask(job, parameters).iter().map(|result| result.pointer(pointer).cloned().unwrap_or_default()).collect()
    }

    #[track_caller]
    pub fn ready(self) -> Self {
        eventually("readiness", || self.get("/readyz").0 == 200);
        self
    }

    /// The value of each series whose line holds all of `parts`.
    pub fn series(&self, parts: &[&str]) -> Vec<f64> {
        let scrape = self.get("/metrics").1;
        let lines =
            scrape.lines().filter(|line| !line.starts_with('#') && parts.iter().all(|part| line.contains(part)));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("bash").args(["-c", &format!("kill -{name} {}", self.child.id())]).status().unwrap().success()
        );
    }

    #[track_caller]
    pub fn exited(mut self) -> Ran {
        eventually("an exit", || self.child.try_wait().unwrap().is_some());
        Ran { status: self.child.wait().unwrap().code().unwrap_or(-1), stdout: String::new(), stderr: self.log() }
    }

    #[track_caller]
    pub fn stop(self) {
        self.signal("TERM");
        self.exited().assert_says(0, &[]);
    }
}

/// Dropping one is `kill -9`.
impl Drop for Replica {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("a replica's log:\n{}", self.log());
        }
    }
}
