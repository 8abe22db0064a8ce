//! The figures in the table of summaries and the table of cases.

use pocketbench_protocol::{CaseSummary, Row, Status};

use super::figures::{DASH, figure, percent, with_noise};
use super::notes::Notes;
use super::{outside, prefill};
use crate::metric::Metric;

/// Unless some row `decodes`, the table has no place for decode figures.
pub(super) fn summary_figures(row: &Row, decodes: bool, notes: &mut Notes) -> Vec<String> {
    let (speed, noise) = (&row.speed, &row.noise);
    let mut or_dash = |field: &str, text: Option<String>| {
        let of_decode = [Metric::Decode, Metric::DecodeCpu].map(Metric::field).contains(&field);
        text.unwrap_or_else(|| match of_decode && prefill::is_all_of(row) {
            true => DASH.into(),
            false => format!("{DASH} {}", notes.missing(row.missing.get(field))),
        })
    };
    let noisy = |value: Option<f64>, noise| value.map(|value| with_noise(value, noise));
    let decode = or_dash(Metric::Decode.field(), noisy(speed.decode_tps, noise.decode_tps));
    let mut figures = Vec::from_iter(decodes.then_some(decode));
    figures.extend([
        or_dash(Metric::Prefill.field(), noisy(speed.prefill_tps, noise.prefill_tps)),
        or_dash(Metric::Ttft.field(), noisy(speed.ttft_ms, noise.ttft_ms)),
        or_dash("load_ms", noisy(row.load_ms, noise.load_ms)),
        or_dash("peak_rss_bytes", row.peak_rss_bytes.map(|bytes| figure(bytes.as_mib()))),
    ]);
    if outside::of(row).is_some() {
        figures.push(or_dash(Metric::PrefillCpu.field(), outside::cpu(row)));
        return figures;
    }
    let prefill = or_dash(Metric::PrefillCpu.field(), speed.prefill_cpu_percent.map(percent));
    let decode = or_dash(Metric::DecodeCpu.field(), speed.decode_cpu_percent.map(percent));
    figures.push(if decodes { format!("{prefill}/{decode}") } else { prefill });
    figures
}

pub(super) fn logit_error(row: &Row) -> Option<String> {
    let agreement = row.cell.check.as_ref()?.agreement.filter(|_| row.status == Status::Ok)?;
    Some(format!("{:.1}%", 100.0 * agreement.error))
}

pub(super) fn case_figures(row: &Row, case: &CaseSummary, notes: &mut Notes) -> Vec<String> {
    let CaseSummary { case, speed } = case;
    let real = row.details.real_counts.iter().find(|it| it.case == case.name);
    let mut or_dash = |metric: Metric, value: Option<f64>| {
        value.map(figure).unwrap_or_else(|| {
            let own = row.missing.get(&metric.case_field(&case.name));
            format!("{DASH} {}", notes.missing(own.or(row.missing.get(metric.field()))))
        })
    };
    vec![
        real.and_then(|it| it.prompt_tokens).map_or(case.prompt_tokens.to_string(), outside::range),
        real.and_then(|it| it.gen_tokens).map_or(case.gen_tokens.to_string(), outside::range),
        or_dash(Metric::Prefill, speed.prefill_tps),
        if prefill::decodes(case) {
            or_dash(Metric::Decode, speed.decode_tps)
        } else {
            DASH.into()
        },
        or_dash(Metric::Ttft, speed.ttft_ms),
    ]
}

pub(super) fn legend(rows: &[&Row]) -> Option<String> {
    let measured = || rows.iter().filter(|row| row.status == Status::Ok);
    let interval =
        match (measured().any(|row| row.rounds > 1), measured().any(|row| row.rounds <= 1)) {
            (true, true) => "± is the 95% interval from rounds (none for one)",
            (true, false) => "± is the 95% interval from rounds",
            (false, true) => "one round gives no interval",
            (false, false) => return None,
        };
    let phases = match rows.iter().all(|row| prefill::is_all_of(row)) {
        true => "prefill's",
        false => "prefill/decode",
    };
    let undecoded = measured().any(|row| prefill::is_all_of(row));
    let undecoded = if undecoded { " One token out gives no decode speed." } else { "" };
    Some(format!("Medians; {interval}. CPU % is {phases}, of all cores.{undecoded}"))
}
