//! What a process serves over HTTP: metrics and probes, and with the query service the page and the API.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use tracing::{info, warn};
use weirstat_engine::Watched;
use weirstat_job::settings::Http;
use weirstat_job::{Job, Query};
use weirstat_query::{Access, Desk, Store};
use weirstat_telemetry::{Process, Querying};

use crate::Usage;

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    access: Access,
    shown: Arc<Shown>,
}

struct Shown {
    process: Mutex<Process>,
    desk: Arc<Desk>,
}

impl Shown {
    fn process(&self) -> MutexGuard<'_, Process> {
        self.process.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn survey(&self) -> Process {
        let desk = &self.desk;
        let querying = |name| Querying {
            name,
            ready: desk.is_ready(),
            memory_bytes: desk.memory_bytes(),
            questions: desk.questions(),
        };
        Process { query: desk.name().map(querying), ..self.process().clone() }
    }
}

fn token(http: &Http) -> Result<Option<String>, Usage> {
    let Some(path) = &http.token_file else {
        return Ok(http.token.as_ref().map(|token| token.0.trim().to_owned()).filter(|token| !token.is_empty()));
    };
    let refuse = |why: &dyn std::fmt::Display| Usage(format!("http.token_file: {}: {why}", path.display()));
    match weirstat_job::settings::read_secret(path).map_err(|why| Usage(format!("http.token_file: {why}")))?.trim() {
        "" => Err(refuse(&"the file is empty")),
        token if token.contains(char::is_control) => Err(refuse(&"a token is one line of text")),
        token => Ok(Some(token.to_owned())),
    }
}

impl Server {
    pub fn bind(http: &Http, store: Arc<dyn Store>) -> Result<Self> {
        let (token, place) = (token(http)?, http.listen.map_or("127.0.0.1:9464".to_owned(), |it| it.to_string()));
        let listener = weirstat_telemetry::bind(http.listen)
            .with_context(|| format!("cannot listen on {place} (`http.listen`)"))?;
        let (address, shown) = (listener.local_addr()?, Shown { process: Mutex::default(), desk: Desk::new(store) });
        info!("serving http://{address}/metrics");
        Ok(Self { listener, address, access: Access::new(address, token), shown: Arc::new(shown) })
    }

    /// From now on these jobs run `here`, and any `query` answers for `all`.
    pub fn show(&self, here: &[Watched], query: Option<Query>, all: &[Arc<Job>]) {
        match self.page() {
            _ if query.is_none() || self.shown.desk.name().is_some() => {}
            Some(address) => info!("serving the web page and questions at {address}"),
            None => warn!("{}", Access::WHY_OFF),
        }
        let served = |job: &Arc<Job>| {
            let monitors = here.iter().find(|it| it.job.name == job.name).map(|it| it.monitors.clone());
            Watched { job: Arc::clone(job), monitors: monitors.unwrap_or_default() }
        };
        self.shown.desk.serve(query, all.iter().map(served).collect());
        self.shown.process().jobs = here.to_vec();
    }

    pub fn judge_file(&self, is_valid: bool) {
        self.shown.process().is_file_valid = Some(is_valid);
    }

    /// The page's address, unless nobody may see it.
    pub fn page(&self) -> Option<String> {
        (!matches!(self.access, Access::Off)).then(|| format!("http://{}/", self.address))
    }

    pub fn serve(&self) -> io::Result<impl Future<Output = io::Result<()>> + use<>> {
        let (shown, routes) =
            (Arc::clone(&self.shown), weirstat_query::routes(Arc::clone(&self.shown.desk), self.access.clone()));
        Ok(weirstat_telemetry::serve(self.listener.try_clone()?, Arc::new(move || shown.survey()), routes))
    }
}
