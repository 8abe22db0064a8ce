//! What the hub means by an answer that is not the file.

use anyhow::anyhow;
use ureq::http::{HeaderMap, StatusCode};

use super::retry::Setback;

/// Seconds. The retries are over by then, so a rate limit that lasts longer is reported at once.
const MAX_WAIT: u64 = 3;

pub(super) fn check(
    status: StatusCode,
    headers: &HeaderMap,
    has_token: bool,
) -> Result<(), Setback> {
    let is_page = header(headers, "content-type").is_some_and(|kind| kind.starts_with("text/html"));
    let is_disabled =
        header(headers, "x-error-message") == Some("Access to this resource is disabled.");
    Err(Setback::Final(match (status.as_u16(), header(headers, "x-error-code")) {
        (200 | 206, _) if !is_page => return Ok(()),
        (200 | 206, _) => {
            anyhow!("got an HTML page, not the file: sign in to the network, or check HF_ENDPOINT")
        }
        (_, Some("GatedRepo")) => anyhow!(
            "the model is gated ({status}): accept its licence on its page, and set HF_TOKEN to a \
             token of that account"
        ),
        (_, Some("RevisionNotFound")) => anyhow!(
            "the repository has no main branch ({status}): download the file, and give its path"
        ),
        (_, Some("RepoNotFound")) => anyhow!(
            "the repository is absent or private ({status}): check the name, or set HF_TOKEN to a \
             token that can read it"
        ),
        _ if is_disabled => anyhow!("the hub has disabled the repository ({status}): use another"),
        (401 | 403, _) if has_token => anyhow!(
            "access was refused ({status}): check the name and that your token (HF_TOKEN) is valid, \
             and accept the model's licence on its page if it is gated"
        ),
        // Without a token, the hub answers 401 for a repository that doesn't exist too.
        (401 | 403, _) => anyhow!(
            "access was refused ({status}): check the name, and if the model is gated or private, \
             accept its licence on its page and set HF_TOKEN"
        ),
        (404, _) => anyhow!(
            "the hub has no such file or repository ({status}): check the name and HF_ENDPOINT"
        ),
        (408 | 429 | 500.., _) => match seconds_to_wait(headers) {
            Some(seconds) if status == StatusCode::TOO_MANY_REQUESTS && seconds > MAX_WAIT => {
                anyhow!(
                    "the hub's rate limit is reached ({status}): run again in {seconds} seconds"
                )
            }
            _ => return Err(Setback::Passing(anyhow!("the server answered {status}"))),
        },
        _ => anyhow!("the server answered {status}: check HF_ENDPOINT and any proxy"),
    }))
}

/// The hub's own header reads like `"api";r=0;t=55`: no requests remain for 55 seconds.
fn seconds_to_wait(headers: &HeaderMap) -> Option<u64> {
    let part = |name: &str| -> Option<u64> {
        let mut parts =
            header(headers, "ratelimit")?.split(';').filter_map(|part| part.split_once('='));
        parts.find(|(key, _)| key.trim() == name)?.1.trim().parse().ok()
    };
    (part("t").filter(|_| part("r") == Some(0)))
        .or_else(|| header(headers, "retry-after")?.parse().ok())
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
