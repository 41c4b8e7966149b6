//! One request to a registry.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use curl::easy::{Easy, List};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use weirstat_job::input::Registry;

/// Short, as a worker that waits does nothing else.
const TIMEOUT: Duration = Duration::from_secs(4);
const MAX_ANSWER_BYTES: usize = 16 << 20;

pub struct Client {
    settings: Registry,
    /// Counts the requests that failed, each of which moves on to the next URL.
    turn: AtomicUsize,
}

pub struct Failure {
    /// The registry's own, in an answer of "not found".
    pub code: Option<u32>,
    /// It holds no secret.
    pub why: String,
}

#[derive(Deserialize)]
struct Refusal {
    error_code: u32,
}

pub fn escape(segment: &str) -> String {
    Easy::new().url_encode(segment.as_bytes())
}

impl Client {
    pub fn new(settings: Registry) -> Self {
        Self { settings, turn: AtomicUsize::new(0) }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        let urls: Vec<_> = self.settings.urls().collect();
        let url = urls[self.turn.load(Ordering::Relaxed) % urls.len()].trim_end_matches('/');
        let (code, why) = match self.request(url, path) {
            Ok((200, body)) => match serde_json::from_slice(&body) {
                Ok(answer) => return Ok(answer),
                Err(_) => (None, "answered with something that is not a schema".to_owned()),
            },
            Ok((status @ (401 | 403), _)) => (None, format!("refused the login, with status {status}")),
            Ok((404, body)) if let Ok(Refusal { error_code }) = serde_json::from_slice(&body) => {
                (Some(error_code), format!("answered /{path} with the error {error_code}"))
            }
            Ok((status, _)) => (None, format!("answered /{path} with status {status}")),
            Err(why) => (None, format!("cannot be reached: {why}")),
        };
        self.turn.fetch_add(usize::from(code.is_none_or(|code| code < 40400)), Ordering::Relaxed);
        Err(Failure { code, why: format!("the schema registry at {} {why}", Address::of(url).public) })
    }

    /// The status and the body. Redirects are not followed, so a login goes only where it was meant to.
    fn request(&self, url: &str, path: &str) -> Result<(u32, Vec<u8>), Box<dyn std::error::Error>> {
        let (Registry { username, password, password_file, token_file, .. }, address) =
            (&self.settings, Address::of(url));
        let (mut easy, mut headers, mut body) = (Easy::new(), List::new(), Vec::new());
        easy.url(&format!("{}/{path}", address.public))?;
        easy.timeout(TIMEOUT)?;
        headers.append("Accept: application/vnd.schemaregistry.v1+json, application/json")?;
        let in_url = address.login.map(|login| login.split_once(':').unwrap_or((login, "")));
        let in_url = in_url.map(|login| {
            <[&str; 2]>::from(login).map(|part| String::from_utf8_lossy(&easy.url_decode(part)).into_owned())
        });
        if let Some(path) = token_file {
            headers.append(&format!("Authorization: Bearer {}", secret(path)?))?;
        } else if let Some(username) = username {
            let password =
                password_file.as_deref().map(secret).transpose()?.or(password.as_ref().map(|it| it.0.clone()));
            easy.username(&username.0)?;
            easy.password(&password.unwrap_or_default())?;
        } else if let Some([username, password]) = in_url {
            easy.username(&username)?;
            easy.password(&password)?;
        }
        easy.http_headers(headers)?;
        self.settings.ca_file.iter().try_for_each(|path| easy.cainfo(path))?;
        self.settings.certificate_file.iter().try_for_each(|path| easy.ssl_cert(path))?;
        self.settings.key_file.iter().try_for_each(|path| easy.ssl_key(path))?;
        let mut transfer = easy.transfer();
        transfer.write_function(|bytes| {
            body.extend_from_slice(bytes);
            Ok(if body.len() > MAX_ANSWER_BYTES { 0 } else { bytes.len() })
        })?;
        transfer.perform()?;
        drop(transfer);
        Ok((easy.response_code()?, body))
    }
}

/// Read for each request, so that a new secret needs no restart.
fn secret(path: &Path) -> Result<String, String> {
    Ok(weirstat_job::settings::read_secret(path)?.lines().next().unwrap_or_default().to_owned())
}

/// A URL parted from the login in it, which curl then cannot repeat in an error.
struct Address<'a> {
    public: String,
    login: Option<&'a str>,
}

impl<'a> Address<'a> {
    /// A password may hold an unescaped `/` or `@`, so all up to the last `@` is the login.
    fn of(url: &'a str) -> Self {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let (login, place) = rest.rsplit_once('@').map_or((None, rest), |(login, place)| (Some(login), place));
        Self { public: format!("{scheme}://{place}"), login }
    }
}
