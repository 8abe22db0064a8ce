//! The figures in the table of summaries and the table of cases.

use pocketbench_protocol::{Bytes, CaseSummary, Row, Status};

use super::figures::{DASH, figure, percent, with_noise};
use super::notes::Notes;
use super::{distinct, outside, placement, prefill};
use crate::memory::Gauge;
use crate::metric::Metric;
use crate::stats;
use crate::summarize::WORKING_SET;

/// The columns that some rows need in a table of summaries.
pub(super) struct Layout {
    decodes: bool,
    /// The rows' TTFTs are of unlike prompts, so the legend can't say which.
    ttft_lengths: bool,
    working_set: bool,
    accelerator: bool,
}

impl Layout {
    pub(super) fn among(rows: &[&Row]) -> Self {
        Self {
            decodes: !rows.iter().all(|row| prefill::is_all_of(row)),
            ttft_lengths: ttft_lengths(rows).len() > 1,
            working_set: has_working_set(rows),
            accelerator: rows.iter().any(|row| placement::memory(row).is_some()),
        }
    }

    pub(super) fn titles(&self) -> Vec<&'static str> {
        let all = [
            ("decode tok/s", self.decodes),
            ("prefill tok/s", true),
            ("TTFT ms", true),
            ("TTFT's tokens in", self.ttft_lengths),
            ("load ms", true),
            ("working set MiB", self.working_set),
            ("peak RSS MiB", true),
            (placement::MEMORY_COLUMN, self.accelerator),
            ("CPU %", true),
        ];
        all.into_iter().filter_map(|(title, shown)| shown.then_some(title)).collect()
    }

    pub(super) fn figures(&self, row: &Row, notes: &mut Notes) -> Vec<String> {
        let (speed, noise) = (&row.speed, &row.noise);
        let mut or_dash = |field: &str, text: Option<String>| {
            let of_decode = [Metric::Decode, Metric::DecodeCpu].map(Metric::field).contains(&field);
            text.unwrap_or_else(|| match of_decode && prefill::is_all_of(row) {
                true => DASH.into(),
                // A summary of this release that has none says why.
                false if field == WORKING_SET && !row.missing.contains_key(field) => {
                    format!("{DASH} {}", notes.missing(Some(&"it is of an earlier release".into())))
                }
                false => format!("{DASH} {}", notes.missing(row.missing.get(field))),
            })
        };
        let noisy = |value: Option<f64>, noise| value.map(|value| with_noise(value, noise));
        let mib = |bytes: Option<Bytes>| bytes.map(|bytes| figure(bytes.as_mib()));
        let decode = or_dash(Metric::Decode.field(), noisy(speed.decode_tps, noise.decode_tps));
        let mut figures = Vec::from_iter(self.decodes.then_some(decode));
        figures.push(or_dash(Metric::Prefill.field(), noisy(speed.prefill_tps, noise.prefill_tps)));
        figures.push(or_dash(Metric::Ttft.field(), noisy(speed.ttft_ms, noise.ttft_ms)));
        figures.extend(self.ttft_lengths.then(|| ttft_length(row).unwrap_or_else(|| DASH.into())));
        figures.push(or_dash("load_ms", noisy(row.load_ms, noise.load_ms)));
        figures
            .extend(self.working_set.then(|| or_dash(WORKING_SET, mib(Gauge::WorkingSet.of(row)))));
        figures.push(or_dash("peak_rss_bytes", mib(row.peak_rss_bytes)));
        figures.extend(
            self.accelerator.then(|| placement::memory(row).unwrap_or_else(|| DASH.into())),
        );
        if outside::of(row).is_some() {
            figures.push(or_dash(Metric::PrefillCpu.field(), outside::cpu(row)));
            return figures;
        }
        let prefill = or_dash(Metric::PrefillCpu.field(), speed.prefill_cpu_percent.map(percent));
        let decode = or_dash(Metric::DecodeCpu.field(), speed.decode_cpu_percent.map(percent));
        figures.push(if self.decodes { format!("{prefill}/{decode}") } else { prefill });
        figures
    }
}

fn has_working_set(rows: &[&Row]) -> bool {
    rows.iter().any(|row| row.status == Status::Ok && Gauge::WorkingSet.of(row).is_some())
}

pub(super) fn working_set_legend(rows: &[&Row]) -> Option<String> {
    has_working_set(rows)
        .then(|| "The working set is the memory that is needed with the context full.".into())
}

/// Which prompt's TTFT is the row's, as in "at 128" or "midway between 128 and 512".
pub(crate) fn ttft_length(row: &Row) -> Option<String> {
    let cases = row.cases.iter().filter_map(|of| Some((of.speed.ttft_ms?, of.case.prompt_tokens)));
    let mut cases: Vec<_> = cases.collect();
    cases.sort_by(|a, b| a.0.total_cmp(&b.0));
    let ((_, one), (_, other)) = stats::middle(&cases)?;
    Some(if one == other {
        format!("at {one}")
    } else {
        format!("midway between {} and {}", one.min(other), one.max(other))
    })
}

fn ttft_lengths(rows: &[&Row]) -> Vec<String> {
    // A row of one case has its length in its workload.
    let mixed = rows.iter().any(|row| row.cases.len() > 1);
    distinct(rows.iter().filter(|_| mixed).filter_map(|row| ttft_length(row)))
}

/// `None` if every row has one case.
pub(crate) fn ttft_legend(rows: &[&Row]) -> Option<String> {
    let lengths = ttft_lengths(rows);
    (!lengths.is_empty())
        .then(|| format!("TTFT is the median over prompts: {} tokens in.", lengths.join(", or ")))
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
    let ttft = ttft_legend(rows).map(|legend| format!(" {legend}")).unwrap_or_default();
    Some(format!("Medians; {interval}. CPU % is {phases}, of all cores.{ttft}{undecoded}"))
}
