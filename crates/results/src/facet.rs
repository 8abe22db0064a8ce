//! What makes two cells alike. Every such rule is a list of facets, and they are all here.

use std::fmt::Debug;

use itertools::Itertools;

use self::Facet::*;
use crate::{Case, Cell};

/// One respect in which cells can differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Facet {
    Run,
    Device,
    System,
    /// A runner may have the name of a tool.
    Engine,
    /// What the runner says of itself.
    Build,
    Backend,
    /// Its name, in any letter case, as is the next.
    Model,
    Quant,
    Synthetic,
    /// The numbers in the model, whatever their format.
    Weights,
    /// The model's very bytes.
    File,
    /// Its bytes, as is the next.
    Drafter,
    Projector,
    Threads,
    Cpus,
    CpuVariant,
    Settings,
    /// A tool's own settings, its depth among them.
    Options,
    Speculation,
    Context,
    Depth,
    /// Their names and lengths, in any order.
    Cases,
    CaseOrder,
    Media,
    Precision,
    /// Whether quality and cold starts are measured.
    Extras,
}

/// A rule is put together from parts.
pub type Rule = &'static [&'static [Facet]];

const ROUTE: &[Facet] = &[Engine, Backend, Model, Quant, Threads, Cpus, Speculation];
const TUNING: &[Facet] = &[Settings, CpuVariant, Options];
const WORKLOAD: &[Facet] = &[Cases, Media, Depth];
const ALL_WEIGHTS: &[Facet] = &[Weights, Drafter, Projector];
const TASK: &[Facet] = &[Model, Quant, Synthetic, Threads, Cpus, Speculation, Drafter, Context];

/// Results of one cell, of which the latest counts.
pub const SAME_CELL: Rule = &[&[Device, Context], ROUTE, TUNING, WORKLOAD, ALL_WEIGHTS];
/// The same, between builds: a new one may quantise to other bytes.
pub const SAME_CELL_IN_ANY_BUILD: Rule = &[&[Device, Context], ROUTE, TUNING, WORKLOAD];
/// What `compare` pairs, before it looks at the work.
pub const SAME_SETUP: Rule = &[ROUTE, TUNING];
pub const SAME_WORKLOAD: Rule = &[WORKLOAD];
/// The routes of a tuning that differ only in threads, cores and settings.
pub const SAME_FAMILY: Rule = &[&[Engine, Backend, Model, Quant, Weights]];
pub const SAME_NAME: Rule = &[&[Model, Quant]];
pub const SAME_CASES: Rule = &[&[Cases, Depth]];
pub const SAME_WEIGHTS: Rule = &[ALL_WEIGHTS];
/// Rows that differ in this are never ranked together. Where one name has several sets of weights,
/// each row has a mark instead.
pub const SAME_WORK: Rule = &[TASK, WORKLOAD];
/// The settings that only some engines and backends have.
pub const SAME_TUNING: Rule = &[TUNING];
/// A speculating cell, and the plain one that it is held against.
pub const DRAFT_TWIN: Rule = &[
    &[Run, Device, Engine, Backend, Model, Quant, File, Projector, Threads, Cpus, Context],
    TUNING,
    WORKLOAD,
];
/// Cells whose samples may be pooled were asked for alike...
pub const SAME_OPTIONS: Rule = &[
    &[Device],
    ROUTE,
    &[CaseOrder, Context],
    TUNING,
    &[Media, Depth, Drafter, Projector, Precision, Extras],
];
/// ...and no rebuild, update or upgrade came between them.
pub const SAME_MAKING: Rule = &[&[System, Build, File]];

/// Equal for two cells if they are alike by a rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key(Vec<String>);

impl Cell {
    pub fn by(&self, rule: Rule) -> Key {
        Key(facets(rule).map(|facet| facet.of(self)).collect())
    }

    pub fn differences(&self, other: &Self, rule: Rule) -> impl Iterator<Item = Facet> {
        facets(rule).filter(|facet| facet.of(self) != facet.of(other))
    }

    pub fn is_like(&self, other: &Self, rule: Rule) -> bool {
        self.differences(other, rule).next().is_none()
    }
}

fn facets(rule: Rule) -> impl Iterator<Item = Facet> {
    rule.iter().copied().flatten().copied()
}

impl Facet {
    /// Only ever compared, and never shown or stored.
    fn of(self, cell: &Cell) -> String {
        fn text(value: impl Debug) -> String {
            format!("{value:?}")
        }
        // The depth is a facet of its own, as an imported test's cases don't have it.
        let history = |case: &Case| case.cached_tokens.saturating_sub(cell.depth.unwrap_or(0));
        let cases = || {
            let all = cell.workload.iter();
            all.map(|case| (&case.name, case.prompt_tokens, case.gen_tokens, history(case)))
        };
        match self {
            Run => text(&cell.key.run),
            Device => text(cell.device.identity()),
            System => text(&cell.device.os),
            Engine => text((&cell.engine, cell.external.is_some())),
            Build => text(&cell.runner),
            Backend => text(&cell.backend),
            Model => cell.model.to_lowercase(),
            Quant => text(&cell.quant).to_lowercase(),
            Synthetic => text(cell.weights.synthetic),
            Weights => text(cell.weights_hash()),
            File => text(&cell.weights.sha256),
            Drafter => text(cell.drafter().map(|drafter| &drafter.weights.sha256)),
            Projector => text(cell.projector().map(|projector| &projector.sha256)),
            Threads => text(cell.threads),
            Cpus => text(&cell.launch.cpus),
            CpuVariant => text(&cell.launch.cpu_variant),
            Settings => text(&cell.settings),
            Options => text(cell.tool_options()),
            Speculation => {
                text(cell.speculation.as_ref().map(|of| (of.drafter_name(), of.draft_tokens)))
                    .to_lowercase()
            }
            Context => text(cell.context),
            Depth => text(cell.depth().unwrap_or(0)),
            Cases => text(cases().sorted().collect_vec()),
            CaseOrder => text(cases().collect_vec()),
            Media => text(cell.media.as_ref().map(|media| &media.sha256)),
            Precision => text(cell.precision),
            Extras => text((cell.quality.is_some(), cell.cold)),
        }
    }

    /// As in "it differs in ...".
    pub fn name(self) -> &'static str {
        match self {
            Run => "run",
            Device => "device",
            System => "system version",
            Engine => "engine",
            Build => "the runner's build",
            Backend => "backend",
            Model | Quant => "model",
            Synthetic | Weights | File => "weights",
            Drafter | Projector => "drafter or projector",
            Threads => "threads",
            Cpus | CpuVariant => "cores or CPU variant",
            Settings | Options => "engine settings",
            Speculation => "speculation",
            Context => "context",
            Depth => "depth",
            Cases | CaseOrder => "prompts or output length",
            Media => "image or audio",
            Precision => "precision",
            Extras => "--quality or --cold",
        }
    }
}
