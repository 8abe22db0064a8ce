//! Engines and backends are open sets, as any executable that speaks the protocol is an engine.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A name that could not be part of a file name or a command.
#[derive(Debug, PartialEq, Eq)]
pub struct InvalidName(String);

impl fmt::Display for InvalidName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not a name: use letters, digits, '-' and '_'", self.0)
    }
}

impl std::error::Error for InvalidName {}

macro_rules! name {
    ($(#[$doc:meta])* $type:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
        #[cfg_attr(feature = "json-schema", schemars(extend("pattern" = r"^\s*[A-Za-z0-9_-]+\s*$")))]
        #[serde(try_from = "String")]
        pub struct $type(String);

        impl $type {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $type {
            type Error = InvalidName;

            fn try_from(text: String) -> Result<Self, InvalidName> {
                text.parse()
            }
        }

        impl FromStr for $type {
            type Err = InvalidName;

            fn from_str(text: &str) -> Result<Self, InvalidName> {
                normalise(text).map(Self)
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

name! {
    /// An inference engine, whose runner is the executable `pocketbench-<name>`.
    Engine
}

name! {
    /// The hardware route that an engine takes, such as `cpu`.
    Backend
}

impl Engine {
    /// Also takes a project's own spelling, such as `llama.cpp`.
    pub fn as_spelt(text: &str) -> Result<Self, InvalidName> {
        text.replace('.', "").parse().or_else(|_| text.parse())
    }

    /// In a list of engines, it stands for every one that is there.
    pub fn is_all(&self) -> bool {
        self.0 == "all"
    }

    /// The name of the runner's executable, and of the package that builds it.
    pub fn runner_name(&self) -> String {
        format!("pocketbench-{self}")
    }
}

impl Backend {
    pub fn is_cpu(&self) -> bool {
        self.0 == "cpu"
    }

    pub fn cpu() -> Self {
        Self("cpu".into())
    }
}

fn normalise(text: &str) -> Result<String, InvalidName> {
    let name = text.trim();
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if name.is_empty() || !name.chars().all(allowed) {
        return Err(InvalidName(text.into()));
    }
    Ok(name.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_ignore_letter_case_and_surrounding_space() {
        assert_eq!(" LlamaCpp".parse(), Ok(Engine("llamacpp".into())));
        assert_eq!("CPU".parse(), Ok(Backend::cpu()));
    }

    #[test]
    fn a_name_cannot_hold_a_path_or_a_command() {
        for text in ["", "../sh", "a b", "$(id)", "é"] {
            assert!(text.parse::<Engine>().is_err(), "{text}");
        }
    }
}
