//! What a page's filters offer. Markup refers to each choice by its number, so no name is in a selector.

use indexmap::IndexSet;
use minijinja::{Value, context};
use pocketbench_results::{Summary, visible};

use crate::page::Subject;
use crate::page::devices::sections;

pub(super) struct Choices {
    devices: IndexSet<(String, String)>,
    /// One for each device, told from its twins.
    headings: Vec<String>,
    models: IndexSet<String>,
    engines: IndexSet<String>,
}

impl Choices {
    pub(super) fn among(rows: &[&Summary]) -> Self {
        let subjects = || rows.iter().map(|row| Subject::of(row));
        Self {
            devices: subjects().map(|subject| subject.device).collect(),
            headings: sections(rows).into_iter().map(|(heading, _)| heading).collect(),
            models: subjects().map(|subject| subject.model).collect(),
            engines: subjects().filter_map(|subject| subject.engine).collect(),
        }
    }

    /// Those with something to choose between.
    pub(super) fn filters(&self) -> Vec<Value> {
        let all = [
            ("device", Vec::from_iter(&self.headings)),
            ("model", Vec::from_iter(&self.models)),
            ("engine", Vec::from_iter(&self.engines)),
        ];
        let several = all.into_iter().filter(|(_, names)| names.len() > 1);
        let filters = several.map(|(kind, names)| {
            context! { kind, names => Vec::from_iter(names.into_iter().map(|name| visible(name))) }
        });
        filters.collect()
    }

    /// For the element that shows it.
    pub(super) fn attributes(&self, Subject { device, model, engine }: &Subject) -> Value {
        let numbers = [
            ("device", self.devices.get_index_of(device)),
            ("model", self.models.get_index_of(model)),
            ("engine", engine.as_ref().and_then(|engine| self.engines.get_index_of(engine))),
        ];
        let known = numbers
            .into_iter()
            .filter_map(|(kind, number)| Some(format!(" data-{kind}=\"{}\"", number?)));
        Value::from_safe_string(known.collect())
    }
}
