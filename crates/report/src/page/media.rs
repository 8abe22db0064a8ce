//! Rows with an image or a recording in their prompts.

use pocketbench_protocol::{Media, Row, Status};

use super::figures::{DASH, figure, percent};
use super::marks::Mark;
use super::topic::{Source, Topic, numbers};
use super::{likeness, prefill, short_hash};
use crate::metric::Metric;

const COLUMNS: [&str; 8] =
    ["tokens", "preprocess", "encoder", "decoder", "TTFT", "prompt tok/s", "decode tok/s", "CPU %"];
const LEGEND: [&str; 2] = [
    "Tokens are the media's. Decoder is its prefill and the first token; prompt tok/s is that \
     prefill alone.",
    "With media, CPU % by phase is preprocess/encoder/decoder/decode, of all cores.",
];

fn of(row: &Row) -> Option<&Media> {
    row.details.cell.media.as_ref()
}

/// A row for each file, model and projector, which is all that [`name`] and [`projector`] need.
pub(super) fn kinds<'a>(section: &[&'a Row]) -> Vec<&'a Row> {
    likeness::kinds(section, |row| {
        let media = of(row)?;
        let projector = media.projector.as_ref().map(|projector| &projector.sha256);
        Some((&media.sha256, outline(media), &row.cell.model, projector))
    })
}

/// As a setting, such as `image 768x768`. A hash keeps two files that look alike apart.
pub(crate) fn name(row: &Row, section: &[&Row]) -> Option<String> {
    let own = of(row)?;
    let text = outline(own);
    let mut others = section.iter().filter_map(|row| of(row));
    let namesake = others.any(|other| other.sha256 != own.sha256 && outline(other) == text);
    Some(if namesake { format!("{text} {}", short_hash(&own.sha256)) } else { text })
}

/// As a setting, where one model ran with several.
pub(super) fn projector(row: &Row, section: &[&Row]) -> Option<String> {
    fn hash(row: &Row) -> Option<&str> {
        Some(&of(row)?.projector.as_ref()?.sha256)
    }
    let own = hash(row)?;
    let same_model = section.iter().filter(|other| other.cell.model == row.cell.model);
    same_model.filter_map(|other| hash(other)).any(|other| other != own).then(|| short_hash(own))
}

fn outline(Media { facts, .. }: &Media) -> String {
    match (facts.width.zip(facts.height), facts.seconds) {
        (Some((width, height)), _) => format!("{} {width}x{height}", facts.kind),
        (None, Some(seconds)) => format!("{} {seconds:.1} s", facts.kind),
        (None, None) => facts.kind.to_string(),
    }
}

pub(super) fn marks(row: &Row) -> Vec<Mark> {
    let projector = of(row).and_then(|media| media.projector.as_ref());
    let random = projector.is_some_and(|projector| projector.synthetic);
    Mark::those_that_apply([("synthetic projector", random.then(|| "random weights".into()))])
}

/// For any table that has prefill speeds.
pub(super) fn caveat(rows: &[&Row]) -> Option<String> {
    let any = rows.iter().any(|row| row.status == Status::Ok && of(row).is_some());
    any.then(|| "With media, prefill and TTFT include preprocessing and the encoder.".into())
}

pub(super) fn topics(source: &mut Source) -> Vec<Topic> {
    let mut lines = Vec::new();
    for (index, row) in source.ok_rows() {
        let Some((media, split)) = of(row).zip(row.details.ttft_split.as_ref()) else {
            continue;
        };
        let mut part = |text, field| source.or_reason(text, &split.missing, field);
        let mut figures = vec![
            media.facts.tokens.to_string(),
            part(split.preprocess_ms.map(figure), "preprocess_ms"),
            part(split.encoder_ms.map(figure), "encoder_ms"),
            part(split.decoder_ms.map(figure), "decoder_ms"),
        ];
        let prompt = part(split.decoder_prefill_tps.map(figure), "decoder_prefill_tps");
        let mut cpu = vec![
            part(split.preprocess_cpu_percent.map(percent), "preprocess_cpu_percent"),
            part(split.encoder_cpu_percent.map(percent), "encoder_cpu_percent"),
            part(split.decoder_cpu_percent.map(percent), "decoder_cpu_percent"),
        ];
        let mut whole = |text, metric: Metric| match metric {
            Metric::Decode | Metric::DecodeCpu if prefill::is_all_of(row) => DASH.into(),
            _ => source.or_reason(text, &row.missing, metric.field()),
        };
        figures.extend([whole(row.speed.ttft_ms.map(figure), Metric::Ttft), prompt]);
        figures.push(whole(row.speed.decode_tps.map(figure), Metric::Decode));
        cpu.push(whole(row.speed.decode_cpu_percent.map(percent), Metric::DecodeCpu));
        figures.push(cpu.join("/"));
        lines.push((index, figures));
    }
    let (columns, legend) = (numbers(&COLUMNS), LEGEND.map(String::from).into());
    vec![Topic { title: "TTFT in ms, by phase", columns, lines, legend }]
}
