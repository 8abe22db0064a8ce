//! A page's names and marks, for the recommendation and the comparison to use as well.

use pocketbench_protocol::{DeviceProfile, Row};

use super::marks::{Mark, Marks};
use super::settings::Settings;

pub(crate) struct Wording {
    settings: Settings,
    /// Of each row.
    marks: Vec<Vec<Mark>>,
}

impl Wording {
    pub(crate) fn among(rows: &[&Row]) -> Self {
        let marks = Marks::among(rows).in_section(rows, |_| String::new());
        Self { settings: Settings::of(rows, None), marks }
    }

    /// The settings that all the rows have.
    pub(crate) fn shared(&self) -> String {
        self.settings.shared_line().unwrap_or_default()
    }

    /// What tells the row at this place from the others.
    pub(crate) fn name(&self, index: usize) -> String {
        self.settings.name_without_weights(index)
    }

    /// The label and the meaning of each.
    pub(crate) fn marks(&self, index: usize) -> impl Iterator<Item = (&str, &str)> {
        self.marks.get(index).into_iter().flatten().map(|mark| (&*mark.label, &*mark.meaning))
    }
}

/// With its id, if it has a twin.
pub(crate) fn device(device: &DeviceProfile, all: &[&DeviceProfile]) -> String {
    let heading = super::heading(device);
    if all.iter().any(|other| other.id != device.id && super::heading(other) == heading) {
        return format!("{heading}, device {}", super::short_hash(&device.id));
    }
    heading
}

/// Such as `smollm2-135m:q4_0`. An outside row may have no quantisation.
pub(crate) fn model(name: &str, quant: &str) -> String {
    if quant.is_empty() { name.into() } else { format!("{name}:{quant}") }
}
