//! Which rows of stored results a command is about.

use pocketbench_report::{Attribute, Filter};

pub(crate) const HEADING: &str = "Filters";

#[derive(clap::Args)]
pub(crate) struct Filters {
    /// Only these engines
    #[arg(long, value_delimiter = ',')]
    engine: Vec<String>,

    /// Only these backends
    #[arg(long, value_delimiter = ',')]
    backend: Vec<String>,

    /// Only these models, each a name or name:quant
    #[arg(long, value_delimiter = ',')]
    model: Vec<String>,

    /// Only these quantisations
    #[arg(long, value_delimiter = ',')]
    quant: Vec<String>,

    /// Only these devices, each host, a name, part of one, or an id
    #[arg(long, value_delimiter = ',')]
    device: Vec<String>,
}

impl Filters {
    pub(crate) fn filter(&self) -> Filter {
        let attributes = [
            (Attribute::Engine, &self.engine),
            (Attribute::Backend, &self.backend),
            (Attribute::Model, &self.model),
            (Attribute::Quant, &self.quant),
            (Attribute::Device, &self.device),
        ];
        attributes
            .into_iter()
            .fold(Filter::default(), |filter, (attribute, values)| filter.with(attribute, values))
    }
}
