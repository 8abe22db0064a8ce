//! Which of a section's settings are stated once, and which need a column.

use std::collections::HashMap;

use itertools::Itertools;
use pocketbench_results::facet::{Key, SAME_CASES};
use pocketbench_results::label::short_hash;
use pocketbench_results::{Case, Summary};

use super::figures::DASH;
use super::notes::has_several_builds_of_an_engine;
use super::{Block, Column, external, media, speculation};
use crate::page::grouping;

const ENGINE: &str = "engine";
const WEIGHTS: &str = "weights";
const RUN: &str = "run";
const CELL: &str = "cell";
const ROUNDS: &str = "rounds";
const DRAFT_TOKENS: &str = "draft tokens";
const GPU_LAYERS: &str = "gpu layers";
const PROJECTOR: &str = "projector";

pub(crate) struct Settings {
    shared: Vec<Setting>,
    varying: Vec<Setting>,
}

#[derive(Clone)]
struct Setting {
    column: Column,
    /// One for each row.
    values: Vec<String>,
}

impl Settings {
    /// `devices` names each row's, in a section that has several.
    pub(super) fn of(rows: &[&Summary], devices: Option<Vec<String>>) -> Self {
        let setting = |column, value: &dyn Fn(&Summary) -> String| Setting {
            column,
            values: rows.iter().map(|row| value(row)).collect(),
        };
        let workloads = workloads(rows);
        let (drafters, files) = (speculation::kinds(rows), media::kinds(rows));
        let of_tools = rows.iter().filter(|row| row.is_ok());
        let mut builds = of_tools.map(|row| (&row.cell.engine, tool_build(row))).into_group_map();
        builds.retain(|_, all| !all.iter().all_equal());
        let if_set = |title, unset: &str, value: &dyn Fn(&Summary) -> Option<String>| {
            let or_unset = |row: &Summary| value(row).unwrap_or_else(|| unset.into());
            rows.iter()
                .any(|row| value(row).is_some())
                .then(|| setting(Column::text(title), &or_unset))
        };
        let names =
            pocketbench_protocol::Settings::default().all().into_iter().map(|setting| setting.name);
        let engine_settings = names.enumerate().filter_map(|(index, name)| {
            let chosen =
                |row: &Summary| row.cell.settings.all().get(index)?.word().map(String::from);
            let unset = |row: &Summary| match name {
                GPU_LAYERS if row.cell.backend.is_cpu() => DASH,
                GPU_LAYERS => "all",
                _ => "auto",
            };
            let value = |row: &Summary| chosen(row).unwrap_or_else(|| unset(row).into());
            rows.iter()
                .any(|row| chosen(row).is_some())
                .then(|| setting(Column::text(name), &value))
        });
        let (shared, varying): (Vec<_>, Vec<_>) = [
            setting(Column::text("backend"), &|row| row.cell.backend.to_string()),
            setting(Column::text("model"), &|row| row.cell.model.clone()),
            setting(Column::text("quant"), &|row| known(row.cell.quant.as_ref())),
            setting(Column::number("threads"), &|row| known(row.cell.threads)),
            setting(Column::number("context"), &|row| known(row.cell.context)),
            setting(Column::text("workload"), &|row| {
                workloads.get(&row.cell.by(SAME_CASES)).cloned().unwrap_or_default()
            }),
        ]
        .into_iter()
        .chain(if_set("cpus", "any", &|row| row.cell.launch.cores()))
        .chain(if_set("cpu_variant", "auto", &|row| row.cell.launch.cpu_variant.clone()))
        .chain(engine_settings)
        .chain(if_set("options", DASH, &|row| row.cell.tool_options()))
        .chain(if_set("build", DASH, &|row| builds.get(&row.cell.engine).and(tool_build(row))))
        .chain(if_set("drafter", "none", &|row| speculation::drafter(row, &drafters)))
        .chain(if_set(DRAFT_TOKENS, DASH, &|row| {
            row.cell.speculation.as_ref().map(|of| of.draft_tokens.to_string())
        }))
        .chain(if_set("media", "none", &|row| media::name(row, &files)))
        .chain(if_set(PROJECTOR, DASH, &|row| media::projector(row, &files)))
        .chain(if_set(WEIGHTS, DASH, &|row| {
            row.cell.weights.fingerprint.as_deref().map(short_hash)
        }))
        .partition(Setting::is_shared);
        let mut settings = Self { shared, varying };
        settings
            .varying
            .insert(0, setting(Column::text(ENGINE), &|row| row.cell.engine.to_string()));
        if let Some(values) = devices {
            settings.varying.insert(0, Setting { column: Column::text("device"), values });
        }

        let runs = setting(Column::text(RUN), &|row| row.cell.key.run.clone());
        let rebuilt = builds.is_empty() && has_several_builds_of_an_engine(rows);
        if !runs.is_shared() && (settings.has_twins(rows) || rebuilt) {
            settings.varying.push(runs);
        }
        if settings.has_twins(rows) {
            settings
                .varying
                .push(setting(Column::number(CELL), &|row| row.cell.key.cell.to_string()));
        }
        // Last, because a number of rounds doesn't tell a reader which row is which.
        // A row that failed early needs no column for that: it has no figures to weigh.
        let planned = setting(Column::number(ROUNDS), &|row| rounds(row, row.is_incomplete()));
        if planned.is_shared() {
            settings.shared.push(planned);
        } else {
            let finished = |row: &Summary| rounds(row, row.rounds < row.cell.planned_rounds);
            settings.varying.push(setting(Column::number(ROUNDS), &finished));
        }
        settings
    }

    /// For a page that is read at a glance. A model's name tells its weights, or else its marks do.
    pub(super) fn at_a_glance(mut self) -> Self {
        self.shared.retain(|setting| setting.column.title != WEIGHTS);
        self.varying.retain(|setting| setting.column.title != WEIGHTS);
        for Setting { column, .. } in &mut self.varying {
            column.is_minor = column.title == ROUNDS;
        }
        self
    }

    /// For a table that has the summary's columns of settings, whichever rows it has.
    pub(super) fn unchanged(&self, _rows: &[usize]) -> Self {
        Self { shared: Vec::new(), varying: self.varying.clone() }
    }

    /// For a table of only some rows: what those share needs no column either.
    pub(super) fn among(&self, rows: &[usize]) -> Self {
        self.narrowed(rows, &[], Some(ENGINE))
    }

    /// As [`Self::among`], but shorter. A model's name tells its weights, or else its marks do.
    pub(super) fn briefly(&self, rows: &[usize]) -> Self {
        self.narrowed(rows, &[WEIGHTS], None)
    }

    /// For a table whose lines each hold several engines' rows.
    pub(super) fn of_tasks(&self, rows: &[usize]) -> Self {
        self.narrowed(rows, &[ENGINE, WEIGHTS, RUN, CELL, ROUNDS], None)
    }

    fn narrowed(&self, rows: &[usize], left_out: &[&str], kept: Option<&str>) -> Self {
        let mut narrowed = Self { shared: Vec::new(), varying: Vec::new() };
        for setting in
            self.varying.iter().filter(|setting| !left_out.contains(&&*setting.column.title))
        {
            let values = rows.iter().filter_map(|&row| setting.values.get(row).cloned()).collect();
            let theirs = Setting { column: setting.column.clone(), values };
            if theirs.is_shared() && Some(&*setting.column.title) != kept {
                narrowed.shared.push(theirs);
            } else {
                narrowed.varying.push(setting.clone());
            }
        }
        narrowed
    }

    pub(super) fn shared_line(&self) -> Option<String> {
        let stated = self.shared.iter().filter_map(|setting| setting.in_words(0));
        Some(stated.collect::<Vec<_>>().join("; ")).filter(|line| !line.is_empty())
    }

    /// The line above a table that has these settings.
    pub(super) fn title(&self, title: &str) -> Block {
        let shared = self.shared_line().map(|line| format!(" ({line})"));
        Block::Title(format!("{title}{}", shared.unwrap_or_default()))
    }

    pub(super) fn columns(&self) -> Vec<Column> {
        self.varying.iter().map(|setting| setting.column.clone().key()).collect()
    }

    pub(super) fn values(&self, row: usize) -> Vec<String> {
        self.varying.iter().filter_map(|setting| setting.values.get(row).cloned()).collect()
    }

    /// What tells a row from the others, such as `llamacpp, threads 4`.
    pub(super) fn name(&self, row: usize) -> String {
        self.name_but(row, ROUNDS)
    }

    /// A model's name tells its weights, or else its marks do.
    pub(super) fn name_without_weights(&self, row: usize) -> String {
        let named =
            self.varying.iter().any(|setting| ["model", "quant"].contains(&&*setting.column.title));
        self.name_but(row, if named { WEIGHTS } else { ROUNDS })
    }

    fn name_but(&self, row: usize, left_out: &str) -> String {
        let parts = self.varying.iter().filter_map(|setting| match setting.column.title.as_str() {
            ENGINE => setting.values.get(row).cloned(),
            title if [ROUNDS, left_out].contains(&title) => None,
            _ => setting.in_words(row),
        });
        parts.collect::<Vec<_>>().join(", ")
    }

    fn has_twins(&self, rows: &[&Summary]) -> bool {
        !(0..rows.len()).map(|row| self.values(row)).all_unique()
    }
}

impl Setting {
    fn is_shared(&self) -> bool {
        self.values.iter().all_equal()
    }

    /// `None` for a detail of something that the row doesn't have.
    fn in_words(&self, row: usize) -> Option<String> {
        let (title, value) = (self.column.title.as_str(), self.values.get(row)?);
        let absent = [DRAFT_TOKENS, GPU_LAYERS, PROJECTOR].contains(&title) && value == DASH;
        (!absent).then(|| format!("{title} {value}"))
    }
}

fn tool_build(row: &Summary) -> Option<String> {
    row.cell.external.as_ref().and(row.cell.runner.as_ref()).map(|tool| tool.version.clone())
}

/// A tool or a server may not tell it.
fn known(value: Option<impl ToString>) -> String {
    value.map_or(DASH.into(), |value| value.to_string())
}

fn rounds(row: &Summary, cut_short: bool) -> String {
    let planned = row.cell.planned_rounds;
    // Rounds that were added for precision go beyond the plan.
    if cut_short {
        format!("{} of {planned}", row.rounds)
    } else {
        planned.max(row.rounds).to_string()
    }
}

/// Numbers the workloads whose outlines are alike, so that they can't pass for one.
fn workloads(rows: &[&Summary]) -> HashMap<Key, String> {
    let all = grouping::kinds(rows, |row| row.cell.by(SAME_CASES));
    let mut names = HashMap::new();
    for alike in grouping::groups(all, |row| outline(&row.cell.workload)) {
        for (number, row) in (1_usize..).zip(&alike) {
            let text = outline(&row.cell.workload);
            let text = if alike.len() > 1 { format!("{text}, set {number}") } else { text };
            names.insert(row.cell.by(SAME_CASES), text);
        }
    }
    names
}

pub(crate) fn outline(cases: &[Case]) -> String {
    let range = |tokens: fn(&Case) -> u32| {
        cases.iter().map(tokens).minmax().into_option().map(external::range)
    };
    let (prompts, outputs) = (range(|case| case.prompt_tokens), range(|case| case.gen_tokens));
    let Some((prompts, outputs)) = prompts.zip(outputs) else { return DASH.into() };
    let cached = range(|case| case.cached_tokens).filter(|tokens| tokens != "0");
    let cached = cached.map(|tokens| format!(" after {tokens} cached")).unwrap_or_default();
    let lengths = format!("{prompts} in{cached}, {outputs} out");
    if cases.len() == 1 { lengths } else { format!("{} x {lengths}", cases.len()) }
}
