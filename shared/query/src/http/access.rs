//! Who may see the page and the API, which show data.

use std::net::{IpAddr, SocketAddr};

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use subtle::ConstantTimeEq;

/// It holds a secret, so it cannot be printed.
#[derive(Clone)]
pub enum Access {
    Token(String),
    /// Anyone on this machine.
    Loopback,
    Off,
}

impl Access {
    pub const WHY_OFF: &str = "the web page and the API are off, as they show data and `http.listen` is not on \
                               loopback; set `http.token` or `http.token_file` to turn them on";

    pub fn new(address: SocketAddr, token: Option<String>) -> Self {
        match token {
            Some(token) => Self::Token(token),
            None if address.ip().to_canonical().is_loopback() => Self::Loopback,
            None => Self::Off,
        }
    }

    pub(super) fn check(&self, headers: &HeaderMap, shows_data: bool) -> Result<(), (StatusCode, &'static str)> {
        match self {
            Self::Off => Err((StatusCode::FORBIDDEN, Self::WHY_OFF)),
            // A web site can point a name of its own at this machine, and then read what that name serves.
            Self::Loopback if headers.get(header::HOST).is_some_and(|host| !is_local(host.as_bytes())) => Err((
                StatusCode::FORBIDDEN,
                "the `Host` is not localhost or a loopback address; set `http.token` to be reached by another name",
            )),
            Self::Token(token) if shows_data && !bool::from(bearer(headers).ct_eq(token.as_bytes())) => {
                Err((StatusCode::UNAUTHORIZED, "the token is missing or wrong; send `Authorization: Bearer TOKEN`"))
            }
            _ => Ok(()),
        }
    }
}

fn is_local(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|it: IpAddr| it.to_canonical().is_loopback())
    })
}

fn bearer(headers: &HeaderMap) -> &[u8] {
    let value = headers.get(header::AUTHORIZATION).map(|value| value.as_bytes()).unwrap_or_default();
    let parts = value.split_at_checked("Bearer ".len()).filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "));
    parts.map_or(&[], |(_, token)| token.trim_ascii())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn off_loopback_nothing_is_shown_without_a_token() {
        let status = |address: &str, token: Option<&str>, shows_data| {
            let access = Access::new(address.parse().unwrap(), token.map(str::to_owned));
            access.check(&HeaderMap::new(), shows_data).map_or_else(|(status, _)| status.as_u16(), |()| 200)
        };
        for address in ["0.0.0.0:9464", "[::]:9464", "192.0.2.1:9464"] {
            assert_eq!([status(address, None, false), status(address, None, true)], [403, 403]);
            assert_eq!([status(address, Some("t"), false), status(address, Some("t"), true)], [200, 401]);
        }
        assert_eq!([status("127.0.0.1:9464", None, true), status("[::1]:9464", None, true)], [200, 200]);
    }
}
