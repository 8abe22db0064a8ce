//! The options that were really on the command line, as against their defaults.

use std::ffi::OsString;

use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

/// It adds no option. Flatten it in first, as the other fields take their values out.
pub(crate) struct Given(Vec<(String, Vec<OsString>)>);

impl Given {
    pub(crate) fn has(&self, id: &str) -> bool {
        self.0.iter().any(|(given, _)| given == id)
    }

    /// Each one's long name, and the words that give it again.
    pub(crate) fn options<'c>(&self, command: &'c Command) -> Vec<(&'c str, Vec<OsString>)> {
        let option = |(id, values): &(String, Vec<OsString>)| {
            let option = command.get_arguments().find(|option| option.get_id() == id)?;
            let name = option.get_long()?;
            Some(match option.get_action().takes_values() {
                true => (name, values.iter().map(|value| word(name, value)).collect()),
                false => (name, vec![format!("--{name}").into()]),
            })
        };
        self.0.iter().filter_map(option).collect()
    }
}

/// As one word, so that no value can be taken for an option.
pub(super) fn word(name: &str, value: &OsString) -> OsString {
    let mut word = OsString::from(format!("--{name}="));
    word.push(value);
    word
}

impl clap::FromArgMatches for Given {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let ids = matches.ids().map(clap::Id::as_str);
        let given = ids.filter(|id| matches.value_source(id) == Some(ValueSource::CommandLine));
        let values = |id| matches.get_raw(id).into_iter().flatten().map(OsString::from).collect();
        Ok(Self(given.map(|id| (id.into(), values(id))).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| *self = given)
    }
}

impl clap::Args for Given {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
