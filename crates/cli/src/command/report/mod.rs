mod files;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use pocketbench_report::{Attribute, Filter, Format, Limits, Report, Show};

use crate::console;
use crate::exit::Exit;
use crate::limits::{self, licences};
use crate::suites::Given;

const FILTERS: &str = "Filters";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    given: Given,

    /// Results files, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// What to print
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: FormatName,

    /// Print only this table, such as summary, quality, engines, models, sizes, devices or recommendation
    #[arg(long, value_name = "TABLE", conflicts_with = "update")]
    show: Option<Show>,

    /// Also write each chart to this folder, as an SVG file
    #[arg(long, value_name = "DIR")]
    charts: Option<PathBuf>,

    /// Rewrite the marked tables of this Markdown document instead of printing
    #[arg(long, value_name = "DOC.md")]
    update: Option<PathBuf>,

    /// With --update: change nothing, and fail if the document or a chart is stale
    #[arg(long, requires = "update")]
    check: bool,

    #[command(flatten, next_help_heading = FILTERS)]
    filters: Filters,

    #[command(flatten, next_help_heading = limits::HEADING)]
    wishes: Wishes,
}

#[derive(clap::Args)]
struct Filters {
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

#[derive(clap::Args)]
struct Wishes {
    /// Start with what to ship; each limit implies this
    #[arg(long)]
    recommend: bool,

    /// Take the limits from this suite; any given here replace its own
    #[arg(long, value_name = "NAME|FILE")]
    suite: Option<PathBuf>,

    #[command(flatten)]
    limits: limits::Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatName {
    Table,
    #[value(alias = "markdown")]
    Md,
    Csv,
    Json,
    Html,
}

pub(crate) fn run(args: Args) -> Result<Exit> {
    let limits = args.wishes.limits(&args.given)?;
    ensure!(
        limits.is_none() || args.update.is_none(),
        "--update takes its limits from each marker: write, say, \
         <!-- pocketbench:table show=recommendation min-decode=10 -->"
    );
    if args.update.is_some() && !matches!(args.format, FormatName::Table | FormatName::Md) {
        console::warn("--update writes Markdown and prints nothing, whatever --format");
    }
    let results = pocketbench_results::read(&args.paths)?;
    results.warnings.iter().for_each(console::warn);
    let mut report = Report::new(&results.rows).filter(&args.filters.filter())?.licences(&licences);
    if let Some(show) = args.show {
        report = report.show(show);
    }
    if let Some(limits) = limits {
        report = report.recommend(limits);
    }
    let mut fresh = true;
    match &args.update {
        Some(document) => {
            fresh &= files::update(document, &report, args.check)
                .with_context(|| document.display().to_string())?;
        }
        None => console::print(&report.render(args.format.into())?)?,
    }
    if let Some(folder) = &args.charts {
        fresh &= files::export(folder, &report.charts()?, args.check)
            .with_context(|| format!("can't write charts to {}", folder.display()))?;
    }
    Ok(if fresh && report.meets_limits()? { Exit::Done } else { Exit::Failed })
}

impl From<FormatName> for Format {
    fn from(name: FormatName) -> Self {
        match name {
            FormatName::Table => Self::Table,
            FormatName::Md => Self::Markdown,
            FormatName::Csv => Self::Csv,
            FormatName::Json => Self::Json,
            FormatName::Html => Self::Html,
        }
    }
}

impl Filters {
    fn filter(&self) -> Filter {
        let attributes = [
            (Attribute::Engine, &self.engine),
            (Attribute::Backend, &self.backend),
            (Attribute::Model, &self.model),
            (Attribute::Quant, &self.quant),
            (Attribute::Device, &self.device),
        ];
        attributes.into_iter().fold(Filter::default(), |filter, (attribute, values)| {
            filter.with(attribute, values.iter().map(|value| value.trim()))
        })
    }
}

impl Wishes {
    /// `None` if no recommendation was asked for.
    fn limits(&self, given: &Given) -> Result<Option<Limits>> {
        let Some(name) = &self.suite else {
            return Ok(self.limits.if_any().or(self.recommend.then(Limits::default)));
        };
        Ok(super::suite(name)?
            .parts::<limits::Options>(given)?
            .first()
            .map(limits::Options::limits))
    }
}
