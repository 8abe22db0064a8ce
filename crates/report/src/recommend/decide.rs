//! The advice for one device and workload.

use itertools::Itertools;
use pocketbench_results::facet::SAME_WORKLOAD;
use pocketbench_results::memory::Yardstick;
use pocketbench_results::requirement::{ModelRoutes, Size};
use pocketbench_results::{
    Cell, Connection, Entrant, Facet, Quality, Race, Siblings, Summary, memory, requirement, trust,
};

use super::loss::Fate;
use super::{Advice, Decision, Fit, Licence, Limits, Route, SizeUnit, Standing};
use crate::page::figures::figure;
use crate::page::medians::ttft_length;
use crate::page::wording::Wording;
use crate::recommend::loss;

const HOST_ONLY: &str =
    "This was measured on the host and is no advice for a phone: run again with --device.";

struct Field<'a> {
    rows: &'a [&'a Summary],
    wording: Wording,
    /// One for each row.
    fits: Vec<Fit>,
    licences: &'a [Licence],
    race: Race,
    size_unit: SizeUnit,
}

pub(super) fn decide<'a>(
    (device, device_id): (String, String),
    rows: &[&'a Summary],
    siblings: &Siblings,
    limits: &Limits,
    licences: &[Licence],
) -> Decision<'a> {
    let fits = rows.iter().map(|row| limits.fit(row, licences)).collect();
    let field = Field {
        rows,
        wording: Wording::among(rows),
        fits,
        licences,
        race: Race::among(rows),
        size_unit: limits.size_unit,
    };
    let (usable, excluded): (Vec<Entrant>, Vec<Entrant>) =
        rows.iter().copied().enumerate().partition(|(_, row)| siblings.exclusion(row).is_none());
    let models = requirement::by_model(&usable);
    let first = field.pick(&models, None);
    let second = first.and_then(|(_, (index, _))| field.pick(&models, Some(index)));
    let closest = if first.is_none() { field.closest(&usable) } else { None };

    let mut routes: Vec<Route> =
        models.iter().flat_map(|model| field.routes_of(model, first)).collect();
    routes.extend(excluded.into_iter().map(|entrant| {
        let why = siblings.exclusion(entrant.1).unwrap_or_default();
        field.route(entrant, (Standing::Excluded, "ruled out".into(), why))
    }));
    let route = |entrant: Option<Entrant>| {
        let key = &entrant?.1.cell.key;
        routes.iter().find(|route| route.key == *key).cloned()
    };
    let (ship, runner_up) = (first.map(|pick| pick.1), second.map(|pick| pick.1));
    let mut doubts = ship.or(closest).map(|entrant| field.doubts(entrant)).unwrap_or_default();
    if models.len() > 1 && models.iter().any(|model| model.size.parameters.is_none()) {
        doubts.push("Models with no parameter count rank last, by the size of their files.".into());
    }
    let marks = ship.or(closest).into_iter().flat_map(|(index, _)| field.wording.marks(index));
    let marks = marks.map(|(label, meaning)| format!("Marked {label}: {meaning}."));
    let caveats = doubts.iter().cloned().chain(marks).collect();
    let advice = Advice {
        device,
        device_id,
        context: rows.iter().filter(|row| row.is_ok()).filter_map(|row| row.cell.context).max(),
        depth: rows.first().and_then(|row| row.cell.depth()),
        shared: field.wording.shared(),
        ranked_by: field.race.0.name,
        expectations_count: models.iter().any(|model| model.size.passed.is_some()),
        ship: route(ship),
        runner_up: route(runner_up),
        closest: route(closest),
        routes,
        caveats,
    };
    Decision { advice, rows: rows.to_vec(), fits: field.fits, limits: limits.clone(), doubts }
}

impl<'a> Field<'a> {
    /// A model's routes that meet the limits, and those that don't.
    fn split(&self, model: &ModelRoutes<'a>) -> (Vec<Entrant<'a>>, Vec<Entrant<'a>>) {
        model.routes.iter().partition(|(index, _)| self.fits[*index].misses.is_empty())
    }

    /// The route to ship, and the size of its model.
    fn pick(
        &self,
        models: &[ModelRoutes<'a>],
        without: Option<usize>,
    ) -> Option<(Size, Entrant<'a>)> {
        models.iter().find_map(|model| {
            let (mut passing, _) = self.split(model);
            passing.retain(|(index, _)| Some(*index) != without);
            Some((model.size, self.race.winner(&passing)?))
        })
    }

    /// Of those that are equally near, the fastest.
    fn closest(&self, entrants: &[Entrant<'a>]) -> Option<Entrant<'a>> {
        let distance = |(index, _): &Entrant| self.fits[*index].distance();
        let least = entrants.iter().map(distance).reduce(|a, b| if b < a { b } else { a })?;
        let nearest: Vec<_> =
            entrants.iter().copied().filter(|entrant| distance(entrant) == least).collect();
        self.race.winner(&nearest)
    }

    fn routes_of(&self, model: &ModelRoutes<'a>, ship: Option<(Size, Entrant)>) -> Vec<Route> {
        let (passing, missing) = self.split(model);
        let mut judged = Vec::new();
        let winner = self.race.winner(&passing);
        if let Some((winner, ship)) = winner.zip(ship) {
            judged.push((winner, against_ship(model.size, winner, ship)));
            let losers = passing.into_iter().filter(|(index, _)| *index != winner.0);
            judged.extend(losers.map(|loser| (loser, loss::explain(self.race, loser.1, winner.1))));
        }
        let best = winner.or_else(|| self.closest(&missing)).map(|(index, _)| index);
        judged.extend(missing.into_iter().map(|entrant| {
            let misses = || self.fits[entrant.0].misses.iter();
            let gist = misses().map(|miss| &miss.gist).unique().join(", ");
            (entrant, (Standing::MissesLimits, gist, misses().map(|miss| &miss.text).join("; ")))
        }));
        let routes = judged.into_iter().map(|(entrant, verdict)| Route {
            best_of_model: Some(entrant.0) == best,
            ..self.route(entrant, verdict)
        });
        let mut routes: Vec<_> = routes.collect();
        routes.sort_by_key(|route| !route.best_of_model);
        routes
    }

    fn route(&self, (index, row): Entrant, (standing, gist, reason): Fate) -> Route {
        let cell = &row.cell;
        let fit = self.fits.get(index).filter(|_| standing != Standing::Excluded);
        Route {
            key: cell.key.clone(),
            place: index,
            name: self.wording.name(index),
            engine: cell.engine.clone(),
            backend: cell.backend.clone(),
            model: cell.model.clone(),
            quant: cell.quant.clone().unwrap_or_default(),
            threads: cell.threads.unwrap_or(0),
            context: cell.context.unwrap_or(0),
            in_full: format!("{} on {} ({})", cell.model_name(), cell.engine, all_settings(cell)),
            all_settings: all_settings(cell),
            settings: cell.stated_settings(),
            parameters: cell.weights.parameters,
            licence: Licence::of(&cell.model, self.licences).map(|known| known.licence.clone()),
            decode_tps: row.speed.decode_tps,
            prefill_tps: row.speed.prefill_tps,
            ttft_ms: row.speed.ttft_ms,
            ttft_prompt: ttft_length(row),
            working_set_bytes: row.cell.working_set(),
            peak_rss_bytes: Yardstick::PeakRss.of(row),
            cold_start_ms: row.cold_start_ms,
            bytes_to_ship: cell.to_ship.map(|files| files.total()),
            kl_divergence: cell.kl_divergence(),
            expected: cell.expected,
            best_of_model: false,
            standing,
            reason,
            gist,
            borderline: fit.map(|fit| fit.borderline.clone()).unwrap_or_default(),
            marks: self.wording.marks(index).map(|(label, _)| label.into()).collect(),
        }
    }

    /// Its caveats, but for its marks.
    fn doubts(&self, (index, row): Entrant) -> Vec<String> {
        let Fit { borderline, unsure, .. } = &self.fits[index];
        let mut caveats =
            borderline.iter().map(|text| format!("Borderline: {text}.")).collect_vec();
        caveats.extend(unsure.iter().map(|text| format!("Run more rounds: {text}.")));
        let licence = Licence::of(&row.cell.model, self.licences);
        if licence.is_some_and(|licence| licence.commercial_use == Some(false)) {
            caveats.push(
                "Its licence doesn't allow commercial use: --commercial leaves it out.".into(),
            );
        }
        caveats.extend(own_doubts(row, self.size_unit));
        let rivals = self.rows.iter().enumerate().filter(|(other, _)| *other != index);
        let rivals = rivals.filter(|(_, other)| trust::exclusion(other).is_none());
        caveats.extend(rivals.filter_map(|(other, row)| {
            let (cause, name) = (trust::handicap(&row.cell)?, self.wording.name(other));
            Some(format!(
                "Not settled: {name} may be better, as {cause}. Rebuild it, and run again."
            ))
        }));
        let mut ranked = self.rows.iter().filter(|other| other.is_ok());
        if ranked.any(|other| !other.cell.is_like(&row.cell, SAME_WORKLOAD)) {
            caveats
                .push("The prompts came to different numbers of tokens for these models.".into());
        }
        caveats
    }
}

fn against_ship(ours: Size, best: Entrant, ship: (Size, Entrant)) -> Fate {
    let (theirs, (index, row)) = ship;
    if best.0 == index {
        let model = if ours.passed.is_some() { "best" } else { "largest" };
        let reason = format!("the best route of the {model} model within the limits");
        return (Standing::Ship, "SHIP".into(), reason);
    }
    // A bundle has no KL divergence, and takes the place of a quantisation that has.
    let is_closer = theirs.closeness > ours.closeness;
    let both = |figure: fn(&Quality) -> Option<f64>| {
        [row, best.1].iter().all(|row| row.cell.quality.as_ref().and_then(figure).is_some())
    };
    let lead = match (theirs.parameters, ours.parameters) {
        _ if theirs.passed > ours.passed => "meets more of the prompts' expectations",
        _ if theirs.soundness > ours.soundness => "has more bits, which count before size below 4",
        (Some(_), None) => "has a known parameter count",
        (None, _) => "is no smaller a file",
        (theirs, ours) if theirs > ours => "has more parameters",
        _ if theirs.is_original && !ours.is_original => "is not requantised",
        _ if is_closer && both(|of| of.kl_divergence) => "has a lower KL divergence",
        _ if is_closer && both(|of| of.perplexity) => "ranks higher by perplexity",
        _ if row.cell.is_like(&best.1.cell, &[&[Facet::Quant]]) => "is no smaller",
        _ => "is quantised more precisely",
    };
    let name = row.cell.model_name();
    (
        Standing::SmallerModel,
        "fits, ranks lower".into(),
        format!("{name} {lead}, and is within the limits too"),
    )
}

/// What someone who ships this row should know, beyond its marks.
pub fn own_doubts(row: &Summary, unit: SizeUnit) -> Vec<String> {
    let cell = &row.cell;
    let memory = match memory::on_accelerator(row) {
        Some(bytes) => format!(
            "Its memory is counted as its process's and the accelerator's ({} {}), which may overlap.",
            figure(unit.count(bytes)),
            unit.symbol
        ),
        None => "Its figure for memory may leave out the accelerator's.".into(),
    };
    let doubts = [
        (cell.device.connection == Connection::Host && !cell.is_imported(), HOST_ONLY),
        (
            cell.weights.synthetic,
            "Random weights give true speed and memory, but try the real ones before you ship.",
        ),
        (cell.check.is_none(), "Its answers were not checked."),
        (!cell.backend.is_cpu(), memory.as_str()),
        (
            cell.working_set().is_none() && Yardstick::PeakRss.of(row).is_some(),
            "It has no working set, so its memory is its peak RSS on these prompts.",
        ),
        (row.rounds < 2, "One round gives no interval, so its figures may be far off."),
    ];
    doubts.into_iter().filter(|(applies, _)| *applies).map(|(_, doubt)| doubt.into()).collect()
}

fn all_settings(cell: &Cell) -> String {
    let counts = [("threads", cell.threads), ("context", cell.context)];
    let counts = counts.into_iter().filter_map(|(name, count)| Some(format!("{name} {}", count?)));
    let mut settings = [format!("backend {}", cell.backend)]
        .into_iter()
        .chain(counts)
        .chain(cell.stated_settings());
    settings.join(", ")
}
