//! The quality of each row's answers, beside its speed and its memory.

use itertools::Itertools;
use pocketbench_results::memory::Yardstick;
use pocketbench_results::{Quality, Race, Summary};

use crate::frontier::unbeaten;
use crate::page::Column;
use crate::page::figures::{DASH, figure, figure_or_dash};
use crate::page::notes::Notes;
use crate::page::section::{Section, Topic};
use crate::page::settings::Settings;

const MEASURED: &str = "KL is the divergence from the reference, in nats a token, and same top the share \
                        of tokens at which both rank the same one first. Intervals are 95%, over the text.";
const QUICK: &str = "The quick perplexity is llama.cpp's on the host, over 255 tokens. No perplexity ranks \
                     unlike models or close quantisations.";
const UNBEATEN: &str = "No other route is as good as an unbeaten one in quality, speed and memory, and \
                        better in one. Unlike models rank by expectations met, and then by size.";

/// The quick perplexity alone is worth a table only beside another file's.
pub(super) fn draw(section: &mut Section) {
    let rows = section.ok_rows().collect_vec();
    let any = |has: fn(&Summary) -> bool| rows.iter().any(|(_, row)| has(row));
    let (measured, expects) =
        (any(|row| row.cell.quality.is_some()), any(|row| row.cell.expected.is_some()));
    let files = rows.iter().filter_map(|(_, row)| Some(quick(row)?.to_bits())).unique().count();
    if !measured && !expects && files < 2 - usize::from(section.asked) {
        return;
    }
    let all = rows.iter().map(|(_, row)| *row);
    let (race, gauge) = (Race::among(&all.clone().collect_vec()), Yardstick::among(all.clone()));
    let best = unbeaten(&all.filter(|row| section.siblings.exclusion(row).is_none()).collect_vec());

    let (mut lines, unit) = (Vec::new(), section.memory_unit);
    for &(index, row) in &rows {
        let mut figures = if measured { figures(row, &mut section.notes) } else { Vec::new() };
        let met = row.cell.expected.map(|of| format!("{} of {}", of.passed, of.total));
        figures.extend(expects.then(|| met.unwrap_or(DASH.into())));
        figures.extend((files > 0).then(|| figure_or_dash(quick(row))));
        figures.extend(
            [race.0.value(row), gauge.of(row).map(|bytes| unit.count(bytes))].map(figure_or_dash),
        );
        let is_unbeaten = best.iter().any(|other| other.cell.key == row.cell.key);
        figures.push(if is_unbeaten { "yes" } else { "no" }.into());
        lines.push((index, figures));
    }
    let (speed, memory) =
        (format!("{} tok/s", race.0.name), format!("{} {}", gauge.name(), unit.symbol));
    let titles = ["KL", "same top %", "perplexity"].map(|title| (measured, title));
    let further =
        [(expects, "expected"), (files > 0, "quick perplexity"), (true, &speed), (true, &memory)];
    let numbers = titles.into_iter().chain(further).filter(|(shown, _)| *shown);
    let columns =
        numbers.map(|(_, title)| Column::number(title)).chain([Column::text("unbeaten")]).collect();
    let legend = [(measured, MEASURED), (files > 0, QUICK), (true, UNBEATEN)];
    let legend = legend.into_iter().filter(|(shown, _)| *shown).map(|(_, text)| text.into());
    let legend = legend.chain(rows.iter().filter_map(|(_, row)| basis(row))).collect();
    section.draw(
        Topic { title: "Quality, speed and memory", columns, lines, legend },
        Settings::briefly,
    );
}

fn quick(row: &Summary) -> Option<f64> {
    row.cell.screening?.perplexity
}

fn figures(row: &Summary, notes: &mut Notes) -> Vec<String> {
    let Some(Quality { kl_divergence, same_top, perplexity, intervals, missing, .. }) =
        &row.cell.quality
    else {
        return vec![DASH.into(); 3];
    };
    let all = [
        (Quality::KL, kl_divergence, intervals.kl_divergence, 1.0),
        (Quality::SAME_TOP, same_top, intervals.same_top, 100.0),
        (Quality::PERPLEXITY, perplexity, intervals.perplexity, 1.0),
    ];
    let texts = all.into_iter().map(|(field, value, interval, scale)| {
        let text = |value: f64| figure(scale * value);
        let interval = interval.map(|(low, high)| format!(" ({}-{})", text(low), text(high)));
        value.map_or_else(
            || notes.dash(missing.get(field)),
            |own| text(own) + &interval.unwrap_or_default(),
        )
    });
    texts.collect()
}

fn basis(row: &Summary) -> Option<String> {
    let Quality { reference, tokens, own_text, .. } = row.cell.quality.as_ref()?;
    let (reference, text) =
        (reference.as_ref()?, if *own_text { "your own" } else { "the built-in" });
    let bundle =
        row.cell.weights.declared_from.as_ref().filter(|_| row.cell.weights.format.is_own());
    let windows = bundle.map_or(String::new(), |name| format!(", as {name} reads it"));
    Some(format!(
        "The reference {}:{} has a perplexity of {} on {tokens} tokens of {text} text{windows}.",
        reference.model,
        reference.quant,
        figure(reference.perplexity)
    ))
}
