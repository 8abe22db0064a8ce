//! Reads one line of a runner's, or says what is wrong with it.

use pocketbench_protocol::{Event, PROTOCOL_VERSION};
use serde::Deserialize;

use super::lines;

/// Enough of a bad line to recognise it by.
const QUOTED_CHARS: usize = 160;

#[derive(Debug)]
pub(super) enum Unreadable {
    Garbled(String),
    OtherVersion(String),
}

pub(super) fn parse_event(line: &str) -> Result<Event, Unreadable> {
    #[derive(Deserialize)]
    struct Hello {
        protocol: u32,
    }
    let event = serde_json::from_str(line);
    // The version is read by itself too: another version's `hello` may not parse as ours.
    if matches!(event, Ok(Event::Hello(_)) | Err(_))
        && let Ok(Hello { protocol }) = serde_json::from_str(line)
        && protocol != PROTOCOL_VERSION
    {
        return Err(Unreadable::OtherVersion(format!(
            "the runner speaks protocol {protocol} and this pocketbench speaks \
             {PROTOCOL_VERSION}: build both from one version"
        )));
    }
    event.map_err(|error| Unreadable::Garbled(unknown_event(line, &error)))
}

fn unknown_event(line: &str, error: &serde_json::Error) -> String {
    let shorten = |text: &str| lines::shorten(text, QUOTED_CHARS);
    let cause = error.to_string();
    let cause = cause.split([',', '\n']).next().unwrap_or_default();
    let cause = if error.is_data() { format!(" ({})", shorten(cause)) } else { String::new() };
    format!("the runner printed a line that is not a known event{cause}: {}", shorten(line))
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::{damaged, seeded};
    use proptest::prelude::*;

    use super::*;

    const LINES: [&str; 4] = [
        r#"{"type":"hello","protocol":1,"engine":{"name":"toy","version":"7","backends":["cpu"],"formats":["gguf"]}}"#,
        r#"{"type":"progress","tokens":3,"cpu_ns":900}"#,
        r#"{"type":"generated","output_ids":[5,6],"trace":{"prompt_tokens":4,"prefill_ns":9,"token_ns":[10,20]}}"#,
        r#"{"type":"scored","steps":[{"vocabulary":2,"top":1,"sample":[0.5,null]}]}"#,
    ];

    #[test]
    fn events_are_read_and_deep_nesting_is_refused() {
        assert!(LINES.iter().all(|line| parse_event(line).is_ok()));
        let deep = format!(r#"{{"type":"quantized","extra":{}"#, "[".repeat(100_000));
        assert!(matches!(parse_event(&deep), Err(Unreadable::Garbled(_))));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_line_is_an_event_of_our_protocol_or_one_short_complaint(
            line in prop::sample::select(&LINES[..]).prop_flat_map(damaged),
        ) {
            match parse_event(&line) {
                Ok(Event::Hello(hello)) => prop_assert_eq!(hello.protocol, PROTOCOL_VERSION),
                Ok(_) => prop_assert!(line.contains("type")),
                Err(Unreadable::Garbled(problem) | Unreadable::OtherVersion(problem)) => {
                    prop_assert!(problem.chars().count() < 400 && !problem.contains(char::is_control));
                }
            }
        }
    }
}
