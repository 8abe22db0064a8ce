//! Reads one line of a runner's, or says what is wrong with it.

use pocketbench_protocol::{Event, PROTOCOL_VERSION};
use serde::Deserialize;

use super::lines;

/// Enough of a bad line to recognise it by.
const QUOTED_CHARS: usize = 160;

pub(super) fn parse_event(line: &str) -> Result<Event, String> {
    #[derive(Deserialize)]
    struct Hello {
        protocol: u32,
    }
    let event = serde_json::from_str(line);
    // The version is read by itself too: another version's `hello` may not parse as ours.
    if matches!(event, Ok(Event::Hello { .. }) | Err(_))
        && let Ok(Hello { protocol }) = serde_json::from_str(line)
        && protocol != PROTOCOL_VERSION
    {
        return Err(format!(
            "the runner speaks protocol {protocol} and this pocketbench speaks \
             {PROTOCOL_VERSION}: build both from one version"
        ));
    }
    event.map_err(|error| unknown_event(line, &error))
}

pub(super) fn unknown_event(line: &str, error: &serde_json::Error) -> String {
    let shorten = |text: &str| lines::shorten(text, QUOTED_CHARS);
    let cause = error.to_string();
    let cause = cause.split([',', '\n']).next().unwrap_or_default();
    let cause = if error.is_data() { format!(" ({})", shorten(cause)) } else { String::new() };
    format!("the runner printed a line that is not a known event{cause}: {}", shorten(line))
}
