//! The advice for one device and workload.

use pocketbench_protocol::{Row, Status};

use super::groups::{self, Model};
use super::limits::Fit;
use super::race::{Entrant, Race};
use super::{Advice, Licence, Limits, Route, Standing, trust};
use crate::page::medians::ttft_length;
use crate::page::wording::{self, Wording};
use crate::repeats::Workload;

struct Field<'a> {
    rows: &'a [&'a Row],
    wording: Wording,
    /// One for each row.
    fits: Vec<Fit>,
    licences: &'a [Licence],
    race: Race,
}

pub(super) fn advise(
    (device, device_id): (String, String),
    rows: &[&Row],
    limits: &Limits,
    licences: &[Licence],
) -> Advice {
    let fits = rows.iter().map(|row| limits.fit(row, licences)).collect();
    let field =
        Field { rows, wording: Wording::among(rows), fits, licences, race: Race::among(rows) };
    let (usable, excluded): (Vec<Entrant>, Vec<Entrant>) =
        rows.iter().copied().enumerate().partition(|(_, row)| trust::exclusion(row).is_none());
    let models = groups::by_model(&usable);
    let first = field.pick(&models, None);
    let second = first.and_then(|(_, (index, _))| field.pick(&models, Some(index)));
    let closest = if first.is_none() { field.closest(&usable) } else { None };

    let mut routes: Vec<Route> =
        models.iter().flat_map(|model| field.routes_of(model, first)).collect();
    routes.extend(excluded.into_iter().map(|entrant| {
        field.route(entrant, (Standing::Excluded, trust::exclusion(entrant.1).unwrap_or_default()))
    }));
    let route = |entrant: Option<Entrant>| {
        let key = &entrant?.1.cell.key;
        routes.iter().find(|route| route.key == *key).cloned()
    };
    let (ship, runner_up) = (first.map(|pick| pick.1), second.map(|pick| pick.1));
    let mut caveats = ship.or(closest).map(|entrant| field.caveats(entrant)).unwrap_or_default();
    if models.len() > 1 && models.iter().any(|model| model.size.parameters.is_none()) {
        caveats
            .push("Models with no parameter count rank last, by the size of their files.".into());
    }
    Advice {
        device,
        device_id,
        context: rows
            .iter()
            .filter(|row| row.status == Status::Ok)
            .map(|row| row.cell.context)
            .max()
            .filter(|&tokens| tokens > 0),
        depth: rows.first().and_then(|row| groups::depth(row)),
        shared: field.wording.shared(),
        ranked_by: field.race.name,
        ship: route(ship),
        runner_up: route(runner_up),
        closest: route(closest),
        routes,
        caveats,
    }
}

impl<'a> Field<'a> {
    /// A model's routes that meet the limits, and those that don't.
    fn split(&self, model: &Model) -> (Vec<Entrant<'a>>, Vec<Entrant<'a>>) {
        let entrants = model.routes.iter().filter_map(|&at| Some((at, *self.rows.get(at)?)));
        entrants.partition(|(at, _)| self.fits.get(*at).is_some_and(|fit| fit.misses.is_empty()))
    }

    fn pick<'m>(
        &self,
        models: &'m [Model],
        without: Option<usize>,
    ) -> Option<(&'m Model, Entrant<'a>)> {
        models.iter().find_map(|model| {
            let (mut passing, _) = self.split(model);
            passing.retain(|(index, _)| Some(*index) != without);
            Some((model, self.race.winner(&passing)?))
        })
    }

    /// Of those that are equally near, the fastest.
    fn closest(&self, entrants: &[Entrant<'a>]) -> Option<Entrant<'a>> {
        let distance = |(index, _): &Entrant| self.fits.get(*index).map(Fit::distance);
        let least = entrants.iter().filter_map(distance).reduce(|a, b| if b < a { b } else { a });
        let nearest: Vec<_> = entrants.iter().copied().filter(|it| distance(it) == least).collect();
        self.race.winner(&nearest)
    }

    fn routes_of(&self, model: &Model, ship: Option<(&Model, Entrant)>) -> Vec<Route> {
        let (passing, missing) = self.split(model);
        let mut judged = Vec::new();
        let winner = self.race.winner(&passing);
        if let Some((winner, ship)) = winner.zip(ship) {
            judged.push((winner, against_ship(model, winner, ship)));
            let losers = passing.into_iter().filter(|(index, _)| *index != winner.0);
            let loss = |row| self.race.loss(row, winner.1, "this model's best route");
            judged.extend(losers.map(|loser| (loser, loss(loser.1))));
        }
        let best = winner.or_else(|| self.closest(&missing)).map(|(index, _)| index);
        judged.extend(missing.into_iter().map(|entrant| {
            let misses = self.fits.get(entrant.0).into_iter().flat_map(|fit| &fit.misses);
            let texts: Vec<_> = misses.map(|miss| miss.text.as_str()).collect();
            (entrant, (Standing::MissesLimits, texts.join("; ")))
        }));
        let routes = judged.into_iter().map(|(entrant, verdict)| Route {
            best_of_model: Some(entrant.0) == best,
            ..self.route(entrant, verdict)
        });
        let mut routes: Vec<_> = routes.collect();
        routes.sort_by_key(|route| !route.best_of_model);
        routes
    }

    fn route(&self, (index, row): Entrant, (standing, reason): (Standing, String)) -> Route {
        let cell = &row.cell;
        let fit = self.fits.get(index).filter(|_| standing != Standing::Excluded);
        Route {
            key: cell.key.clone(),
            name: self.wording.name(index),
            engine: cell.engine.clone(),
            backend: cell.backend.clone(),
            model: cell.model.clone(),
            quant: cell.quant.clone(),
            threads: cell.threads,
            context: cell.context,
            settings: settings(row),
            parameters: cell.weights.parameters,
            licence: Licence::of(&cell.model, self.licences).map(|known| known.licence.clone()),
            decode_tps: row.speed.decode_tps,
            prefill_tps: row.speed.prefill_tps,
            ttft_ms: row.speed.ttft_ms,
            ttft_prompt: ttft_length(row),
            working_set_bytes: row.details.cell.working_set_bytes,
            peak_rss_bytes: row.peak_rss_bytes,
            best_of_model: false,
            standing,
            reason,
            borderline: fit.map(|fit| fit.borderline.clone()).unwrap_or_default(),
            marks: self.wording.marks(index).map(|(label, _)| label.into()).collect(),
        }
    }

    fn caveats(&self, (index, row): Entrant) -> Vec<String> {
        let borderline = self.fits.get(index).into_iter().flat_map(|fit| &fit.borderline);
        let mut caveats: Vec<_> = borderline.map(|text| format!("Borderline: {text}.")).collect();
        let unsure = self.fits.get(index).into_iter().flat_map(|fit| &fit.unsure);
        caveats.extend(unsure.map(|text| format!("Run more rounds: {text}.")));
        let licence = Licence::of(&row.cell.model, self.licences);
        if licence.is_some_and(|it| it.commercial_use == Some(false)) {
            caveats.push(
                "Its licence doesn't allow commercial use: --commercial leaves it out.".into(),
            );
        }
        caveats.extend(trust::doubts(row));
        let marks = self.wording.marks(index);
        caveats.extend(marks.map(|(label, meaning)| format!("Marked {label}: {meaning}.")));
        let mut ranked = self.rows.iter().filter(|other| other.status == Status::Ok);
        if ranked.any(|other| Workload::of(other) != Workload::of(row)) {
            caveats
                .push("The prompts came to different numbers of tokens for these models.".into());
        }
        caveats
    }
}

fn against_ship(model: &Model, best: Entrant, ship: (&Model, Entrant)) -> (Standing, String) {
    let (chosen, (index, row)) = ship;
    if best.0 == index {
        return (Standing::Ship, "the best route of the largest model within the limits".into());
    }
    let (theirs, ours) = (chosen.size, model.size);
    let lead = match (theirs.parameters, ours.parameters) {
        _ if theirs.soundness > ours.soundness => "has more bits, which count before size below 4",
        (Some(_), None) => "has a known parameter count",
        (None, _) => "is no smaller a file",
        (theirs, ours) if theirs > ours => "has more parameters",
        _ if theirs.is_original && !ours.is_original => "is not requantised",
        _ if row.cell.quant.eq_ignore_ascii_case(&best.1.cell.quant) => "is no smaller",
        _ => "is quantised more precisely",
    };
    let name = wording::model(&row.cell.model, &row.cell.quant);
    (Standing::SmallerModel, format!("{name} {lead}, and is within the limits too"))
}

fn settings(row: &Row) -> Vec<String> {
    let details = &row.details.cell;
    let chosen = details.settings.chosen().into_iter();
    let speculation = details.speculation.as_ref().map(|it| {
        let drafter = it.drafter.as_ref().map(|it| format!("{}:{}", it.model, it.quant));
        format!(
            "drafter {}, draft tokens {}",
            drafter.as_deref().unwrap_or("MTP heads"),
            it.draft_tokens
        )
    });
    chosen
        .map(|(name, value)| format!("{name} {value}"))
        .chain(crate::page::outside::options(row))
        .chain(details.launch.cores().map(|cores| format!("cpus {cores}")))
        .chain(details.launch.cpu_variant.iter().map(|variant| format!("cpu_variant {variant}")))
        .chain(speculation)
        .collect()
}
