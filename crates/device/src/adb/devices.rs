//! Reads `adb devices -l`.

use std::fmt;

use serde::{Deserialize, Serialize};

/// adb's state for a device. It is shown and stored in adb's own words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// Ready for use.
    Device,
    Unauthorized,
    Authorizing,
    Connecting,
    Offline,
    #[serde(rename = "no permissions")]
    NoPermissions,
    Bootloader,
    Recovery,
    Rescue,
    Sideload,
    Host,
    Detached,
    Unknown,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct AdbEntry {
    pub serial: String,
    pub state: State,
    pub model: Option<String>,
    pub transport_id: Option<String>,
}

impl AdbEntry {
    /// Why the device can't be used, and the remedy.
    pub(crate) fn problem(&self) -> Option<String> {
        let Self { serial, state, .. } = self;
        let what = match state {
            State::Device => return None,
            State::Unauthorized => {
                "is unauthorized: unlock it and accept the USB debugging prompt".into()
            }
            State::Authorizing | State::Connecting => {
                format!("is still {state}: try again in a moment")
            }
            State::Offline | State::Unknown => {
                format!("is {state}: plug it in again, or run `adb reconnect offline`")
            }
            State::NoPermissions => "can't be opened, as you have no permissions for it: install \
                 udev rules (`sudo apt install android-sdk-platform-tools-common`), join the \
                 plugdev group, log in again and plug it in again"
                .into(),
            State::Detached => "is detached: run `adb attach`".into(),
            State::Bootloader | State::Recovery | State::Rescue | State::Sideload | State::Host => {
                format!("is in {state} mode: restart it into its normal system")
            }
        };
        Some(format!("device '{serial}' {what}"))
    }
}

pub(super) fn parse(output: &str) -> Vec<AdbEntry> {
    let is_notice = |line: &str| line.starts_with("* ") || line.starts_with("adb server ");
    let lines = output.lines().skip_while(|line| !line.contains("List of devices")).skip(1);
    lines.filter(|line| !is_notice(line)).filter_map(parse_line).collect()
}

fn parse_line(line: &str) -> Option<AdbEntry> {
    let (serial, state, details) = split_at_state(line)?;
    let detail = |key| details.split_whitespace().find_map(|word| word.strip_prefix(key));
    Some(AdbEntry {
        serial: Some(serial.trim()).filter(|serial| !serial.is_empty())?.into(),
        state,
        model: detail("model:").map(|model| model.replace('_', " ")),
        transport_id: detail("transport_id:").map(str::to_owned),
    })
}

/// A serial can hold spaces and any word, so the state is sought from the right.
fn split_at_state(line: &str) -> Option<(&str, State, &str)> {
    // This one is followed by a sentence, which may hold other states' words.
    if let Some((serial, details)) = line.split_once("no permissions") {
        return Some((serial, State::NoPermissions, details));
    }
    // So may the names from here on, in which adb leaves the spaces.
    let mut rest = line.split_once(" product:").map_or(line, |(start, _)| start).trim_end();
    loop {
        let (before, word) = rest.rsplit_once([' ', '\t'])?;
        if let Ok(state) = serde_json::from_value(word.into()) {
            return Some((before, state, line.get(rest.len()..)?));
        }
        rest = before;
    }
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::{damaged, seeded};
    use proptest::prelude::*;

    use super::*;

    const WORDS: [(State, &str); 13] = [
        (State::Device, "device"),
        (State::Unauthorized, "unauthorized"),
        (State::Authorizing, "authorizing"),
        (State::Connecting, "connecting"),
        (State::Offline, "offline"),
        (State::NoPermissions, "no permissions"),
        (State::Bootloader, "bootloader"),
        (State::Recovery, "recovery"),
        (State::Rescue, "rescue"),
        (State::Sideload, "sideload"),
        (State::Host, "host"),
        (State::Detached, "detached"),
        (State::Unknown, "unknown"),
    ];

    fn summary(output: &str) -> Vec<(String, State)> {
        parse(output).into_iter().map(|entry| (entry.serial, entry.state)).collect()
    }

    #[test]
    fn odd_serials_notices_and_long_states_are_read() {
        let output = "* daemon not running; starting now at tcp:5037\r\n\
            List of devices attached\r\n\
            adb server version (40) doesn't match this client (41); killing...\r\n\
            adb-ZX9 (3)._adb-tls-connect._tcp device product:p model:Slab_9 device:d transport_id:7\r\n\
            (no serial number)     offline 2-4 transport_id:8\r\n\
            QQ77                   no permissions (is the device known to udev?); see [http://x/device] usb:1-2\r\n\
            my host\tunauthorized\r\n\r\n";
        let expected = [
            ("adb-ZX9 (3)._adb-tls-connect._tcp", State::Device),
            ("(no serial number)", State::Offline),
            ("QQ77", State::NoPermissions),
            ("my host", State::Unauthorized),
        ];
        assert_eq!(summary(output), expected.map(|(serial, state)| (serial.to_owned(), state)));
        let first = &parse(output)[0];
        assert_eq!(first.model.as_deref(), Some("Slab 9"));
        assert_eq!(first.transport_id.as_deref(), Some("7"));

        let expected = [
            ("AC1001", State::Device),
            ("adb-AC1002-x7Yq2z (3)._adb-tls-connect._tcp", State::Device),
            ("AC1003", State::Unauthorized),
        ];
        assert_eq!(
            summary(include_str!("../../tests/dumps/adb-devices.txt")),
            expected.map(|(serial, state)| (serial.to_owned(), state))
        );
    }

    #[test]
    fn a_states_word_in_a_products_name_is_not_the_state() {
        let output = "List of devices attached\n\
            AB1 device usb:1-1 product:acme host model:Slab device:test device transport_id:3";
        assert_eq!(summary(output), [("AB1".to_owned(), State::Device)]);
        assert_eq!(parse(output)[0].transport_id.as_deref(), Some("3"));
    }

    #[test]
    fn each_state_but_ready_has_a_remedy() {
        let problem = |state: &str| {
            parse(&format!("List of devices attached\nAB1 {state} usb:1-1"))[0].problem()
        };
        assert_eq!(problem("device"), None);
        assert!(problem("unauthorized").unwrap().contains("'AB1' is unauthorized: unlock it"));
        assert!(problem("offline").unwrap().contains("adb reconnect"));
        assert!(problem("no permissions (user)").unwrap().contains("udev"));
        assert!(problem("recovery").unwrap().contains("restart"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_serial_is_read_back(
            serial in "[a-zA-Z0-9(é][ -~é]{0,30}[a-z0-9)]( device)?",
            index in 0..WORDS.len(),
        ) {
            let (state, word) = WORDS[index];
            prop_assert_eq!(state.to_string(), word);
            let output = format!("List of devices attached\n{serial:<22} {word} 3-1 device:x\n");
            prop_assert_eq!(summary(&output), [(serial, state)]);
        }

        #[test]
        fn a_damaged_list_names_only_serials_that_are_in_it(output in damaged(
            "List of devices attached\nAB1   device usb:1-1 product:p model:S_9 transport_id:7\n\
             é (2)  no permissions (udev?) usb:1-2\n10.0.0.2:5555 offline transport_id:8\n"
        )) {
            for AdbEntry { serial, .. } in parse(&output) {
                prop_assert!(!serial.is_empty() && output.contains(&serial));
            }
        }
    }
}
