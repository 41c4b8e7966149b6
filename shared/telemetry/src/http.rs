use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::routing::get;

use crate::{Watched, scrape};

const DEFAULT_PORT: u16 = 9464;

/// With no address given, takes the first free port from 9464 on, on loopback.
pub fn bind(listen: Option<SocketAddr>) -> io::Result<TcpListener> {
    let defaults = (DEFAULT_PORT..DEFAULT_PORT + 100).map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    let listener = TcpListener::bind(&listen.map_or_else(|| defaults.collect(), |address| vec![address])[..])?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

pub async fn serve(listener: TcpListener, jobs: Vec<Watched>) -> io::Result<()> {
    type Jobs = State<Arc<Vec<Watched>>>;
    let metrics =
        async |State(jobs): Jobs| ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], scrape(&jobs));
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async |State(jobs): Jobs| readiness(&jobs)));
    axum::serve(tokio::net::TcpListener::from_std(listener)?, routes.with_state(Arc::new(jobs))).await
}

/// The reason stays in the log, as it may name brokers and users.
fn readiness(jobs: &[Watched]) -> (StatusCode, String) {
    let waiting = jobs.iter().filter(|watched| watched.monitors.iter().any(|monitor| !monitor.status().ready));
    match waiting.map(|watched| watched.job.name.as_str()).collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => (StatusCode::OK, "ready\n".to_owned()),
        names => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {names}\n")),
    }
}
