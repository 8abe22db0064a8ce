//! Where a server is, from the forms in which people give it.

use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use ureq::http::Uri;

const FORM: &str = "give an address such as http://localhost:8080/v1";

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub(super) secure: bool,
    host: String,
    pub(super) port: u16,
    /// That of the API's root, with no slash at its end.
    path: String,
}

impl Address {
    /// Its errors never repeat the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self> {
        let scheme = if text.contains("://") { "" } else { "http://" };
        let uri: Uri = format!("{scheme}{}", text.trim()).parse().ok().context(FORM)?;
        let secure = uri.scheme_str() == Some("https");
        ensure!(secure || uri.scheme_str() == Some("http"), FORM);
        let authority =
            uri.authority().filter(|authority| !authority.host().is_empty()).context(FORM)?;
        ensure!(
            !authority.as_str().contains('@') && uri.query().is_none(),
            "it has a password or a query: leave that out, and put a key in {KEY_VARIABLE}"
        );
        let port = match authority.as_str().strip_prefix(authority.host()).context(FORM)? {
            "" => Some(if secure { 443 } else { 80 }),
            rest => rest.strip_prefix(':').and_then(|port| port.parse().ok()),
        };
        let path = uri.path().trim_end_matches('/');
        let path = if path.is_empty() { "/v1" } else { path.trim_end_matches("/chat/completions") };
        Ok(Self {
            secure,
            host: authority.host().to_ascii_lowercase(),
            port: port.context(FORM)?,
            path: path.into(),
        })
    }

    /// On the device that is measured. Servers print 0.0.0.0 when they listen everywhere.
    pub fn is_local(&self) -> bool {
        let number = self.host.trim_matches(['[', ']']).parse::<IpAddr>();
        self.host == "localhost"
            || number.is_ok_and(|address| address.is_loopback() || address.is_unspecified())
    }

    /// The same API, at a port of this machine.
    pub(super) fn through(&self, port: u16) -> Self {
        Self { host: "127.0.0.1".into(), port, ..self.clone() }
    }

    pub fn of(&self, endpoint: &str) -> String {
        let Self { secure, host, port, path } = self;
        format!("http{}://{host}:{port}{path}/{endpoint}", if *secure { "s" } else { "" })
    }

    pub(super) fn host(&self) -> &str {
        &self.host
    }
}

/// Our own, as the one that other programs read holds a paid key for one server alone.
pub(super) const KEY_VARIABLE: &str = "POCKETBENCH_API_KEY";

#[cfg(test)]
mod tests {
    use pocketbench_testkit::{seeded, text_like};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_usual_form_is_the_same_api() {
        for text in [
            "LocalHost:8080",
            " http://localhost:8080/",
            "http://localhost:8080/v1/",
            "http://localhost:8080/v1/chat/completions",
        ] {
            let address = Address::parse(text).unwrap();
            assert_eq!(address.of("models"), "http://localhost:8080/v1/models");
            assert!(address.is_local());
        }
        assert!(Address::parse("[::1]:1").unwrap().is_local());
        let elsewhere = Address::parse("https://example.com/api/v2").unwrap();
        assert_eq!(elsewhere.of("x"), "https://example.com:443/api/v2/x");
        assert!(!elsewhere.is_local());
    }

    #[test]
    fn only_a_port_may_follow_the_host() {
        assert_eq!(Address::parse("&[::1]:80").unwrap_err().to_string(), FORM);
    }

    #[test]
    fn a_secret_in_an_address_is_refused_and_not_repeated() {
        for text in ["", "ftp://a", "a:99999", "a b", "http://me:secret@a/v1", "a/v1?key=secret"] {
            assert!(!format!("{:#}", Address::parse(text).unwrap_err()).contains("secret"));
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_is_refused_or_requests_go_to_its_host_and_port(
            text in text_like(&["localhost:8080", "https://example.com/api/v2", "http://[::1]:80/"]),
        ) {
            if let Ok(address) = Address::parse(&text) {
                let asked: Uri = address.of("models").parse().unwrap();
                prop_assert_eq!(asked.host(), Some(address.host()));
                prop_assert_eq!(asked.port_u16(), Some(address.port));
                prop_assert!(asked.path().ends_with("/models"));
            }
        }
    }
}
