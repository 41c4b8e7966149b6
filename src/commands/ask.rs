//! Asks a running query service, over its HTTP API.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use curl::easy::{Easy, List};
use serde_json::Value as Json;
use serde_json::value::RawValue;
use weirstat_record::excerpt;

use crate::console::Tables;
use crate::{Usage, cli};

const TOKEN: &str = "WEIRSTAT_HTTP__TOKEN";
/// Longer than a question may wait for its turn and then take.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn ask(arguments: &cli::Ask) -> Result<()> {
    let (status, body) = request(arguments)?;
    let unexpected = || anyhow!("what answers at --url is not weirstat (status {status}): {}", excerpt(&body, 200));
    if status != 200 {
        let refusal = serde_json::from_slice::<Json>(&body).unwrap_or_default();
        let why = excerpt(refusal["error"].as_str().ok_or_else(unexpected)?.as_bytes(), 2000);
        return Err(match status {
            400 | 404 | 422 => Usage(why).into(),
            401 => anyhow!("the token is missing or wrong; set {TOKEN}"),
            _ => anyhow!(why),
        });
    }
    let results: Vec<&RawValue> = serde_json::from_slice(&body).map_err(|_| unexpected())?;
    let mut out = BufWriter::new(io::stdout().lock());
    if io::stdout().is_terminal() && !arguments.sketch {
        let mut tables = Tables::default();
        results.iter().try_for_each(|result| tables.push_answer(&arguments.job, result.get(), &mut out))?;
        tables.print(&mut out)?;
    } else {
        results.iter().try_for_each(|result| writeln!(out, "{result}"))?;
    }
    if results.is_empty() {
        eprintln!("`{}` has no events that fit the question", excerpt(arguments.job.as_bytes(), 100));
    }
    Ok(out.flush()?)
}

/// The status and the body.
fn request(arguments: &cli::Ask) -> Result<(u32, Vec<u8>)> {
    let cli::Ask { job, from, to, step, group_by, condition, key, q, sketch, url } = arguments;
    let (scheme, place) = url.trim_end_matches('/').split_once("://").unwrap_or(("http", url.trim_end_matches('/')));
    if !["http", "https"].contains(&scheme) || place.contains(['?', '#', '@']) {
        bail!(Usage("--url: write it as http://HOST:PORT, with no login, `?` or `#`".to_owned()));
    }
    let (mut easy, sketch) = (Easy::new(), sketch.then(|| "true".to_owned()));
    let single = [("from", from), ("to", to), ("step", step), ("where", condition), ("key", key), ("sketch", &sketch)];
    let parameters = (single.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?))))
        .chain(group_by.iter().map(|value| ("group_by", value)))
        .chain(q.iter().map(|value| ("q", value)));
    let query: Vec<_> =
        parameters.map(|(name, value)| format!("{name}={}", easy.url_encode(value.as_bytes()))).collect();
    let job = easy.url_encode(job.as_bytes());
    easy.url(&format!("{scheme}://{place}/api/jobs/{job}/results?{}", query.join("&")))?;
    easy.connect_timeout(Duration::from_secs(10))?;
    easy.timeout(PATIENCE)?;
    if is_loopback(place) {
        easy.noproxy("*")?;
    }
    if let Ok(token) = std::env::var(TOKEN) {
        if token.trim().contains(char::is_control) {
            bail!(Usage(format!("{TOKEN}: a token is one line of text")));
        }
        let mut headers = List::new();
        headers.append(&format!("Authorization: Bearer {}", token.trim()))?;
        easy.http_headers(headers)?;
    }
    let mut body = Vec::new();
    let mut transfer = easy.transfer();
    transfer.write_function(|bytes| {
        body.extend_from_slice(bytes);
        Ok(bytes.len())
    })?;
    transfer.perform().with_context(|| {
        format!("cannot ask {scheme}://{place}; run a `query` job or `weirstat run --serve` there, or pass --url")
    })?;
    drop(transfer);
    Ok((easy.response_code()?, body))
}

/// `place` is a URL after its scheme.
fn is_loopback(place: &str) -> bool {
    let host = match place.strip_prefix('[') {
        Some(rest) => rest.split(']').next(),
        None => place.split([':', '/']).next(),
    };
    host.is_some_and(|host| {
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|it: IpAddr| it.is_loopback())
    })
}
