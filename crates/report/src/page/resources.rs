//! Marks for what a runner lacked or left unused: cores, memory and CPU kernels.

use pocketbench_manifest::Kernels;
use pocketbench_results::kernels::{lists, unused_features};
use pocketbench_results::stats::count;
use pocketbench_results::{Summary, metric};

use super::figures::figure;
use crate::page::mark::Mark;

pub(super) fn marks(row: &Summary) -> Vec<Mark> {
    let kills = row.kills;
    let times = if kills == 1 { "once".into() } else { format!("{kills} times") };
    let mut marks = Mark::those_that_apply([
        ("oversubscribed", too_few_cores(row)),
        ("killed", (kills > 0).then(|| format!("its runner was killed and started again {times}"))),
        ("low memory", low_memory(row)),
        (
            "paging",
            spoilt(
                row,
                row.paged,
                "memory was short",
                "close apps, or use a smaller model or context",
            ),
        ),
        (
            "disturbed",
            spoilt(
                row,
                row.disturbed,
                "other work took its cores",
                "run it again on a quiet machine",
            ),
        ),
    ]);
    if row.is_ok() {
        marks.extend(Mark::those_that_apply([("slow kernels", slow_kernels(row))]));
        marks.extend(
            pocketbench_manifest::kernels().filter_map(|kernels| optional_kernels(row, kernels)),
        );
    }
    marks
}

/// Only where the device itself has enough, which is otherwise the plainer thing to say.
fn too_few_cores(row: &Summary) -> Option<String> {
    let threads = row.cell.threads?;
    let asked = Some(count(&row.cell.launch.cpus)).filter(|&cores| cores > 0);
    let allowed = row.conditions.as_ref().and_then(|seen| seen.allowed_cores);
    let limits = [(asked, "--cpus"), (allowed, "the system")].into_iter();
    let (cores, giver) =
        limits.filter_map(|(cores, giver)| Some((cores?, giver))).min_by_key(|limit| limit.0)?;
    (cores < threads && Some(threads) <= row.cell.device.cores)
        .then(|| format!("{threads} threads, but {giver} allowed only {cores} of the cores"))
}

fn spoilt(row: &Summary, samples: u32, cause: &str, remedy: &str) -> Option<String> {
    let all = u64::from(row.rounds) * row.cases.len() as u64;
    (samples > 0 && row.is_ok()).then(|| format!("{cause} in {samples} of {all} samples: {remedy}"))
}

fn low_memory(row: &Summary) -> Option<String> {
    if row.cell.short_of_memory {
        return row.missing.get(metric::WORKING_SET.field).cloned();
    }
    let available = row.available_bytes?;
    let need = row.cell.memory_need?.with_repacking();
    (available < need).then(|| {
        let (available, need) = (figure(available.as_mib()), figure(need.as_mib()));
        format!("{available} MiB was available, and the model may need {need} MiB")
    })
}

fn slow_kernels(row: &Summary) -> Option<String> {
    let runner = row.cell.runner.as_ref()?;
    let unused = unused_features(&row.cell.device, runner).join(" or ");
    let unused = (!unused.is_empty()).then(|| match &row.cell.launch.cpu_variant {
        Some(variant) => format!("{variant} was forced, and doesn't use this CPU's {unused}"),
        None => format!("its kernels don't use this CPU's {unused}"),
    });
    unused
        .into_iter()
        .chain(runner.slow_kernels.clone())
        .reduce(|all, next| format!("{all}; {next}"))
}

/// A build that has them lists them whatever the model. Only weights in their buffer show that they ran.
fn optional_kernels(row: &Summary, Kernels { name, title, .. }: &Kernels) -> Option<Mark> {
    let buffers = row
        .placement
        .as_ref()?
        .buffers
        .iter()
        .filter(|buffer| buffer.name.to_lowercase().contains(name));
    let mib: f64 = buffers.map(|buffer| buffer.bytes.as_mib()).sum();
    if mib > 0.0 {
        let meaning = format!("{} MiB of weights are in {title}'s buffer", figure(mib));
        return Some(Mark { label: name.clone(), meaning });
    }
    let meaning = format!("the runner has {title}, but no weights went to it");
    lists(&row.cell.runner.as_ref()?.kernels, name)
        .then(|| Mark { label: format!("{name} unused"), meaning })
}
