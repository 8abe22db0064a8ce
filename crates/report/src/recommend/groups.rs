//! Which rows may be ranked together, and the order of their models.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use pocketbench_protocol::{Case, Row, Status};

use crate::repeats::Workload;

/// Files of one model differ in parameters when some store a tied embedding twice, which adds about
/// a quarter to the smallest models. Namesakes that are further apart are different models.
const SAME_MODEL: f64 = 1.5;

/// One device's rows. A row that isn't ok starts no group unless all are so: it may have ended
/// before its workload was known.
pub(super) fn by_workload<'a>(rows: &[&'a Row]) -> Vec<Vec<&'a Row>> {
    let (ok, ended): (Vec<&Row>, Vec<&Row>) = rows.iter().partition(|it| it.status == Status::Ok);
    let mut groups: Vec<Vec<&Row>> = Vec::new();
    for row in ok.into_iter().chain(ended) {
        let place = groups.iter().position(|group| belongs(row, group));
        match groups.get_mut(place.unwrap_or(0)) {
            Some(group) if place.is_some() || row.status != Status::Ok => group.push(row),
            _ => groups.push(vec![row]),
        }
    }
    groups
}

/// One run gives its models the same prompts, but their tokenizers make other lengths of them.
fn belongs(row: &Row, group: &[&Row]) -> bool {
    let own = Workload::of(row);
    let same = |other: &&Row| Workload::of(other) == own;
    if let Some(namesake) = group.iter().find(|other| other.cell.model == row.cell.model) {
        return same(namesake);
    }
    let outline = |case: &Case| (case.name.clone(), case.gen_tokens);
    let retokenized = |other: &&Row| {
        other.cell.key.run == row.cell.key.run
            && Workload::of(other).media == own.media
            && other.cell.workload.iter().map(outline).eq(row.cell.workload.iter().map(outline))
    };
    group.iter().any(|other| same(other) || retokenized(other))
}

/// The rows of one model at one quantisation, by their places in the group.
pub(super) struct Model {
    pub parameters: Option<u64>,
    pub routes: Vec<usize>,
}

/// The most parameters first, and unknown counts last; then the most bits in the quantisation's
/// name; then the larger file.
pub(super) fn by_model(rows: &[(usize, &Row)]) -> Vec<Model> {
    let mut counts: HashMap<String, Vec<u64>> = HashMap::new();
    for (_, row) in rows {
        let known = counts.entry(row.cell.model.to_lowercase()).or_default();
        known.extend(row.cell.weights.parameters.filter(|count| !known.contains(count)));
    }
    let mut models: BTreeMap<_, (u64, Vec<usize>)> = BTreeMap::new();
    for (index, row) in rows {
        let name = row.cell.model.to_lowercase();
        let own = row.cell.weights.parameters.unwrap_or(0) as f64;
        let known = counts.get(&name).into_iter().flatten().copied();
        let parameters = known.filter(|&count| count as f64 * SAME_MODEL >= own).min();
        let key = (parameters, name, row.cell.quant.to_lowercase());
        let (bytes, routes) = models.entry(key).or_insert((u64::MAX, Vec::new()));
        // A copy in another format may be padded.
        *bytes = row.cell.weights.bytes.0.min(*bytes);
        routes.push(*index);
    }
    let mut models: Vec<_> = models.into_iter().collect();
    models.sort_by_key(|((parameters, _, quant), (bytes, _))| {
        Reverse((*parameters, parameters.and(bits(quant)), *bytes))
    });
    models.into_iter().map(|((parameters, ..), (_, routes))| Model { parameters, routes }).collect()
}

/// The 4 of `q4_k_m`, `iq4_xs` and `int4`, or the 16 of `bf16`.
fn bits(quant: &str) -> Option<u32> {
    quant.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}
