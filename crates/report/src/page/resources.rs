//! Marks for what a runner lacked or left unused: cores, memory and CPU kernels.

use pocketbench_protocol::{Row, Status};

use super::figures::figure;
use super::marks::Mark;
use crate::kernels::{lists, unused_features};
use crate::stats::count;

const KLEIDIAI: &str = "kleidiai";

pub(super) fn marks(row: &Row) -> Vec<Mark> {
    let kills = row.details.kills;
    let times = if kills == 1 { "once".into() } else { format!("{kills} times") };
    let mut marks = Mark::those_that_apply([
        ("oversubscribed", too_few_cores(row)),
        ("killed", (kills > 0).then(|| format!("its runner was killed and started again {times}"))),
        ("low memory", low_memory(row)),
        ("disturbed", disturbed(row)),
    ]);
    if row.status == Status::Ok {
        marks.extend(Mark::those_that_apply([("slow kernels", slow_kernels(row)), kleidiai(row)]));
    }
    marks
}

/// Only where the device itself has enough, which is otherwise the plainer thing to say.
fn too_few_cores(row: &Row) -> Option<String> {
    let threads = row.cell.threads;
    let asked = Some(count(&row.details.cell.launch.cpus)).filter(|&cores| cores > 0);
    let allowed = row.details.conditions.as_ref().and_then(|seen| seen.allowed_cores);
    let limits = [(asked, "--cpus"), (allowed, "the system")].into_iter();
    let (cores, giver) =
        limits.filter_map(|(cores, giver)| Some((cores?, giver))).min_by_key(|limit| limit.0)?;
    (cores < threads && threads <= row.cell.device.cores)
        .then(|| format!("{threads} threads, but {giver} allowed only {cores} of the cores"))
}

fn disturbed(row: &Row) -> Option<String> {
    let (spoilt, all) = (row.details.disturbed, u64::from(row.rounds) * row.cases.len() as u64);
    (spoilt > 0 && row.status == Status::Ok).then(|| {
        format!("other work took its cores in {spoilt} of {all} samples: run it again on a quiet machine")
    })
}

fn low_memory(row: &Row) -> Option<String> {
    let available = row.details.available_bytes?;
    let need = row.details.cell.memory_need?.with_repacking();
    (available < need).then(|| {
        let (available, need) = (figure(available.as_mib()), figure(need.as_mib()));
        format!("{available} MiB was available, and the model may need {need} MiB")
    })
}

fn slow_kernels(row: &Row) -> Option<String> {
    let unused = unused_features(&row.cell.device, row.cell.runner.as_ref()?).join(" or ");
    (!unused.is_empty()).then(|| match &row.details.cell.launch.cpu_variant {
        Some(variant) => format!("{variant} was forced, and doesn't use this CPU's {unused}"),
        None => format!("its kernels don't use this CPU's {unused}"),
    })
}

/// A build with KleidiAI lists it whatever the model. Only weights in its buffer show that it ran.
fn kleidiai(row: &Row) -> (&'static str, Option<String>) {
    let Some(placement) = &row.details.placement else {
        return (KLEIDIAI, None);
    };
    let buffers =
        placement.buffers.iter().filter(|buffer| buffer.name.to_lowercase().contains(KLEIDIAI));
    let mib: f64 = buffers.map(|buffer| buffer.bytes.as_mib()).sum();
    if mib > 0.0 {
        return (
            KLEIDIAI,
            Some(format!("{} MiB of weights are in KleidiAI's buffer", figure(mib))),
        );
    }
    let listed = row.cell.runner.as_ref().is_some_and(|runner| lists(&runner.kernels, KLEIDIAI));
    ("kleidiai unused", listed.then(|| "the runner has KleidiAI, but no weights went to it".into()))
}
