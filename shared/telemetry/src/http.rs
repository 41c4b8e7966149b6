use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::routing::get;

use crate::{Process, scrape};

pub type Routes = axum::Router;

const DEFAULT_PORT: u16 = 9464;

/// With no address given, takes the first free port from 9464 on, on loopback.
pub fn bind(listen: Option<SocketAddr>) -> io::Result<TcpListener> {
    let defaults = (DEFAULT_PORT..DEFAULT_PORT + 100).map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    let listener = TcpListener::bind(&listen.map_or_else(|| defaults.collect(), |address| vec![address])[..])?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Serves metrics and probes, of the process as `survey` then finds it, beside any other `routes`.
pub async fn serve(
    listener: TcpListener,
    survey: Arc<dyn Fn() -> Process + Send + Sync>,
    routes: Routes,
) -> io::Result<()> {
    let for_metrics = Arc::clone(&survey);
    let metrics = async move || {
        let process = for_metrics();
        (
            [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
            scrape(&process.jobs) + &process.scrape(),
        )
    };
    let routes = routes
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async move || readiness(&survey())));
    axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await
}

/// The reason stays in the log, as it may name brokers and users.
fn readiness(process: &Process) -> (StatusCode, String) {
    match process.waiting().collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => (StatusCode::OK, "ready\n".to_owned()),
        names => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {names}\n")),
    }
}
