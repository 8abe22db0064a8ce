//! The hub's HTTP interface.

use std::cell::Cell;
use std::io::ErrorKind;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use ureq::http::{HeaderMap, Method, Request, Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::retry::{Setback, retry};
use super::{Hub, status};
use crate::hub::status::header;

/// The hub takes up to three: a renamed repository, its resolver, then its storage.
const MAX_REDIRECTS: usize = 10;

/// In all the answers of one listing: room for a hundred thousand files with their hashes.
const MAX_LISTING_BYTES: u64 = 64 << 20;

pub(super) struct Client<'a> {
    agent: Agent,
    hub: &'a Hub,
    listing_bytes_left: Cell<u64>,
}

pub(super) struct RemoteFile {
    pub name: String,
    pub url: String,
    pub commit: String,
    /// The SHA-256 of a large file, or the Git hash of a small one.
    pub etag: String,
    pub size: u64,
}

pub(super) struct Page {
    pub body: Vec<u8>,
    /// The address of the next one.
    pub next: Option<String>,
}

impl Client<'_> {
    pub fn new(hub: &Hub) -> Client<'_> {
        let timeout = Some(hub.timeout);
        let config = Agent::config_builder()
            .tls_config(tls_config())
            .proxy(hub.proxy.clone())
            .user_agent(concat!("pocketbench/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            // Redirects are followed in `send`, because the hub puts a file's hash on the redirect.
            .max_redirects(0)
            .timeout_resolve(timeout)
            .timeout_connect(timeout)
            .timeout_per_read(timeout)
            .timeout_per_write(timeout)
            .build();
        Client { agent: config.new_agent(), hub, listing_bytes_left: MAX_LISTING_BYTES.into() }
    }

    pub fn endpoint(&self) -> &str {
        &self.hub.endpoint
    }

    pub fn page(&self, url: &str) -> Result<Page> {
        let left = self.listing_bytes_left.get();
        let page = self.ask(|| {
            let response = self.send(Method::GET, url, 0)?;
            let next = header(response.headers(), "link").and_then(next_link).map(str::to_owned);
            match response.into_body().into_with_config().limit(left).read_to_vec() {
                Ok(body) => Ok(Page { body, next }),
                Err(ureq::Error::BodyExceedsLimit(_)) => Err(Setback::Final(anyhow!(
                    "its list of files is over {MAX_LISTING_BYTES} bytes: name the file"
                ))),
                Err(error) => {
                    Err(Setback::Passing(anyhow!("its list of files broke off: {error}")))
                }
            }
        })?;
        self.listing_bytes_left.set(left.saturating_sub(page.body.len() as u64));
        Ok(page)
    }

    /// A small file, whole.
    pub fn read(&self, repo: &str, file: &str, limit: u64) -> Result<Vec<u8>> {
        self.ask(|| {
            let body = self.send(Method::GET, &self.url(repo, file), 0)?.into_body();
            pocketbench_files::read(body.into_reader(), limit).map_err(|error| match error.kind() {
                ErrorKind::FileTooLarge => Setback::Final(error.into()),
                _ => Setback::Passing(anyhow!("it broke off: {error}")),
            })
        })
    }

    pub fn describe(&self, repo: &str, file: &str) -> Result<RemoteFile> {
        let url = self.url(repo, file);
        let response = self.ask(|| self.send(Method::HEAD, &url, 0))?;
        let get = |name| header(response.headers(), name);
        // Both hashes become file names, so nothing else may pass for one.
        let hash = |text: &str| {
            let text = text.trim_start_matches("W/").trim_matches('"');
            let plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
            (plain && !text.is_empty()).then(|| text.to_owned())
        };
        let remote = || {
            Some(RemoteFile {
                name: file.to_owned(),
                commit: hash(get("x-repo-commit")?)?,
                etag: hash(get("x-linked-etag").or(get("etag"))?)?,
                size: get("x-linked-size").or(get("content-length"))?.parse().ok()?,
                url,
            })
        };
        remote().context(
            "the answer lacks the hub's commit, hash or size: check HF_ENDPOINT and any proxy",
        )
    }

    /// Asks for the file from byte `start`. The server may send all of it instead.
    pub fn get(&self, remote: &RemoteFile, start: u64) -> Result<Response<Body>, Setback> {
        self.send(Method::GET, &remote.url, start)
    }

    fn url(&self, repo: &str, file: &str) -> String {
        format!("{}/{repo}/resolve/{REVISION}/{}", self.hub.endpoint, escape(file))
    }

    fn ask<T>(&self, mut question: impl FnMut() -> Result<T, Setback>) -> Result<T> {
        retry(self.hub.first_backoff, || match question() {
            Err(Setback::Passing(error)) if !self.hub.asks_again => Err(Setback::Final(error)),
            answer => answer,
        })
    }

    /// The answer carries the hub's own headers from the redirects that led to it.
    fn send(&self, method: Method, url: &str, start: u64) -> Result<Response<Body>, Setback> {
        let address = |url: &str| {
            let uri = url.parse::<Uri>().ok();
            uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
        };
        let own = address(self.endpoint()).context(
            "HF_ENDPOINT is not a web address: set it to one like https://huggingface.co",
        )?;
        let mut uri = address(url).context("a broken address: check the name and HF_ENDPOINT")?;
        let mut carried = HeaderMap::new();
        for _ in 0..=MAX_REDIRECTS {
            let mut request =
                Request::builder().method(&method).uri(&uri).header("accept-encoding", "identity");
            if start > 0 {
                request = request.header("range", format!("bytes={start}-"));
            }
            if let Some(token) = &self.hub.token
                && (uri.scheme(), uri.authority()) == (own.scheme(), own.authority())
            {
                request = request.header("authorization", format!("Bearer {token}"));
            }
            let mut response =
                self.agent.run(request.body(())?).map_err(|error| unreachable_host(&uri, error))?;
            for name in ["x-repo-commit", "x-linked-etag", "x-linked-size"] {
                if let Some(value) = response.headers().get(name) {
                    carried.entry(name).or_insert_with(|| value.clone());
                }
            }
            if !response.status().is_redirection() {
                status::check(response.status(), response.headers(), self.hub.token.is_some())?;
            } else if method != Method::HEAD || !carried.contains_key("x-linked-size") {
                let next = header(response.headers(), "location")
                    .and_then(|location| follow(&uri, location));
                uri = next.context(
                    "the server sent a broken redirect: check HF_ENDPOINT and any proxy",
                )?;
                continue;
            }
            response.headers_mut().extend(carried);
            return Ok(response);
        }
        Err(anyhow!("the server redirects in a loop: check HF_ENDPOINT and any proxy").into())
    }
}

/// For every HTTPS client in the program. It trusts the system's certificates.
pub fn tls_config() -> TlsConfig {
    // Deprecated for lacking post-quantum key exchange. The provider that has it, aws-lc, is a large
    // C build that every user would wait for.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .build()
}

/// From a value such as `<https://hub/page/2>; rel="next"`, which may list other links too.
fn next_link(links: &str) -> Option<&str> {
    links.split('<').find_map(|link| {
        let (url, parameters) = link.split_once('>')?;
        parameters.replace(['"', ' '], "").contains("rel=next").then_some(url)
    })
}

/// A file's path as part of an address.
fn escape(path: &str) -> String {
    let escape = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    path.bytes().map(escape).collect()
}

/// Names only the host: the rest of an address can hold a password or a signature.
fn unreachable_host(uri: &Uri, error: ureq::Error) -> Setback {
    let host = uri.host().unwrap_or_default();
    let is_tls = match &error {
        ureq::Error::Rustls(_) | ureq::Error::Tls(_) => true,
        ureq::Error::Io(error) => error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()),
        _ => false,
    };
    if is_tls {
        Setback::Final(anyhow!(
            "no secure connection to {host} ({error}): check the system's certificates and clock, and any proxy"
        ))
    } else {
        Setback::Passing(anyhow!("can't reach {host}: {error}"))
    }
}

fn follow(base: &Uri, location: &str) -> Option<Uri> {
    let (scheme, authority) = (base.scheme()?, base.authority()?);
    let url = if location.starts_with("http://") || location.starts_with("https://") {
        location.to_owned()
    } else if location.starts_with("//") {
        format!("{scheme}:{location}")
    } else if location.starts_with('/') {
        format!("{scheme}://{authority}{location}")
    } else {
        format!("{scheme}://{authority}{}/{location}", base.path().rsplit_once('/')?.0)
    };
    url.parse().ok()
}

/// The branch that models are taken from.
pub(super) const REVISION: &str = "main";

#[cfg(test)]
mod tests {
    use pocketbench_testkit::damaged;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(pocketbench_testkit::seeded())]

        #[test]
        fn a_redirect_is_broken_or_leads_to_a_web_address(
            location in prop_oneof![damaged("https://a:1/b?c"), damaged("//a/b"), damaged("../b")],
        ) {
            if let Some(uri) = follow(&Uri::from_static("http://hub/a/b"), &location) {
                prop_assert!(matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some());
            }
        }

        #[test]
        fn the_next_page_is_one_of_the_links(links in damaged(r#"<a>; rel="prev", <b>; rel="next""#)) {
            if let Some(url) = next_link(&links) {
                let link = format!("<{url}>");
                prop_assert!(links.contains(&link) || links.starts_with(&link[1..]));
            }
        }
    }
}
