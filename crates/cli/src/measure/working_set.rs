//! The memory that a cell needs with its context full.

use pocketbench_device::Session;
use pocketbench_protocol::{Bytes, Failure, Footprint, Query, Reply};

use super::steps::WARMUP_TOKENS;
use crate::answers::{self, Task, wrong_event};
use crate::setup::Setup;

/// What llama.cpp computes at once, and about what a long turn of a chat adds.
const BATCH: u32 = 512;
/// Filling more takes minutes on a small model and hours on a large one. From here on, memory is
/// taken to grow as it did over the second half of this.
const MOST_FILLED: u32 = 2048;

/// `session` has loaded nothing yet.
pub(super) fn measure(
    mut session: Session,
    setup: &Setup,
    longest: &Task,
    waiting: &mut dyn FnMut(),
) -> Result<Bytes, Failure> {
    Setup { watch_memory: true, ..setup.clone() }.load(&mut session, waiting)?;
    // What else the cases need, the fill covers.
    if longest.prompt_tokens() > BATCH || longest.media.is_some() || setup.drafting.is_some() {
        let draft = setup.drafting.as_ref().map_or(0, |drafting| drafting.tokens);
        answers::generate(&mut session, &longest.cut_to(WARMUP_TOKENS + draft), waiting)?;
    }
    with_full_context(setup.spec.context, |tokens| {
        let query =
            Query::FillContext { ids: longest.request.prompt_ids.clone(), tokens, batch: BATCH };
        match session.query(&query, waiting)? {
            Reply::ContextFilled(footprint) => Ok(footprint),
            _ => Err(wrong_event("fill_context")),
        }
    })
}

fn with_full_context(
    context: u32,
    mut fill: impl FnMut(u32) -> Result<Footprint, Failure>,
) -> Result<Bytes, Failure> {
    let half = (context > MOST_FILLED).then(|| fill(MOST_FILLED / 2)).transpose()?;
    let Footprint { peak_held_bytes, filling_held_bytes, mapped_bytes } =
        fill(context.min(MOST_FILLED))?;
    let growth =
        half.map_or(0, |half| filling_held_bytes.0.saturating_sub(half.filling_held_bytes.0));
    let per_token = growth / u64::from(MOST_FILLED / 2);
    let unfilled = per_token.saturating_mul(context.saturating_sub(MOST_FILLED).into());
    let held = peak_held_bytes.0.max(filling_held_bytes.0.saturating_add(unfilled));
    Ok(Bytes(held.saturating_add(mapped_bytes.0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An engine with 500 bytes mapped, whose load peaks at `load`, and whose cache grows.
    fn working_set(context: u32, load: u64) -> (u64, u32) {
        let mut deepest = 0;
        let fill = |tokens: u32| {
            deepest = deepest.max(tokens);
            let held = 1000 + 10 * u64::from(tokens);
            Ok(Footprint {
                peak_held_bytes: Bytes(held.max(load)),
                filling_held_bytes: Bytes(held),
                mapped_bytes: Bytes(500),
            })
        };
        (with_full_context(context, fill).unwrap().0, deepest)
    }

    #[test]
    fn a_short_context_is_filled_and_a_long_one_goes_on_at_the_same_rate() {
        assert_eq!(working_set(608, 0), (7580, 608));
        assert_eq!(working_set(8192, 0), (83_420, MOST_FILLED));
    }

    #[test]
    fn a_peak_in_the_load_counts_and_hides_no_growth() {
        assert_eq!(working_set(608, 50_000).0, 50_500);
        assert_eq!(working_set(8192, 50_000).0, 83_420);
    }
}
