mod files;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use pocketbench_report::{Format, Limits, Report, Show};

use crate::console;
use crate::exit::Exit;
use crate::filters::{self, Filters};
use crate::limits::{self, licences};
use crate::suites::Given;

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

    /// Print these tables, as in summary,cases,engines,recommendation, or with `report` all of them
    /// [default: brief as a table, and otherwise report]
    #[arg(long, value_name = "TABLE", conflicts_with = "update")]
    show: Option<Show>,

    /// Also write each chart to this folder as an SVG file, and remove these devices' earlier ones
    #[arg(long, value_name = "DIR")]
    charts: Option<PathBuf>,

    /// Rewrite the marked tables of this Markdown document instead of printing
    #[arg(long, value_name = "DOC.md")]
    update: Option<PathBuf>,

    /// With --update: change nothing, and fail if the document or a chart is stale
    #[arg(long, requires = "update")]
    check: bool,

    #[command(flatten, next_help_heading = filters::HEADING)]
    filters: Filters,

    /// Say what to ship; each limit implies this
    #[arg(long, help_heading = limits::HEADING)]
    recommend: bool,

    #[command(flatten)]
    limits: limits::OrOfSuite,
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
    let limits = args.limits.limits(&args.given)?.or(args.recommend.then(Limits::default));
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
    let usual = matches!(args.format, FormatName::Table).then_some(Show::BRIEF);
    if let Some(show) = args.show.or(usual) {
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
            FormatName::Table => console::format(),
            FormatName::Md => Self::Markdown,
            FormatName::Csv => Self::Csv,
            FormatName::Json => Self::Json,
            FormatName::Html => Self::Html,
        }
    }
}
