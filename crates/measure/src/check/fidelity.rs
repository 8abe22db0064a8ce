//! Whether speculation changes what is said. It generates freely, and plain decoding is then led
//! through the same tokens: had it chosen each of them, its own output would be the same.

use pocketbench_device::{Session, Stop};
use pocketbench_protocol::TokenId;
use pocketbench_results::{Check, Fidelity, Verdict};

use crate::answers;
use crate::answers::Task;

/// In standard deviations of a step's logits. A batch and a single token can take different kernels.
/// Correct kernels were measured up to 0.06 apart for one logit, and this is three times the spread
/// that gives the difference of two.
const NEAR_TIE: f64 = 0.25;

/// Of each case. It bounds the time, and the size of the logits that come back.
const MOST_TOKENS: u32 = 1024;

/// What a speculating `session` generates for each task.
pub(crate) fn outputs(mut session: Session, tasks: &[Task]) -> Result<Vec<Vec<TokenId>>, Stop> {
    let output =
        |task: &Task| Ok(answers::generate(&mut session, &task.cut_to(MOST_TOKENS))?.output_ids);
    tasks.iter().map(output).collect()
}

/// `session` doesn't speculate. `None` if its runner doesn't say how near the ties were.
pub(crate) fn compare(
    mut session: Session,
    tasks: &[Task],
    outputs: &[Vec<TokenId>],
) -> Result<Option<Fidelity>, Stop> {
    let mut gaps = Vec::new();
    for (task, output) in tasks.iter().zip(outputs) {
        let scored = answers::score(&mut session, &task.request, output)?;
        if scored.gaps.len() != output.len() {
            return Ok(None);
        }
        gaps.extend(scored.gaps);
    }
    Ok(Some(measure(&gaps)))
}

/// `check`, unless the output was not plain decoding's.
pub(crate) fn judge(check: Check, Fidelity { tokens, differing, largest_gap }: Fidelity) -> Check {
    if largest_gap <= NEAR_TIE {
        return check;
    }
    let reason = format!(
        "speculation changed the output: plain decoding would have chosen otherwise at {differing} \
         of {tokens} tokens, and by up to {largest_gap:.2} standard deviations of the logits, where \
         a near-tie is within {NEAR_TIE}"
    );
    Check { verdict: Verdict::Wrong, reason: Some(reason), ..check }
}

fn measure(gaps: &[Option<f32>]) -> Fidelity {
    /// For a token that plain decoding forbids. JSON has no infinity.
    const FORBIDDEN: f32 = 1000.0;
    let gaps = gaps.iter().map(|gap| f64::from(gap.unwrap_or(FORBIDDEN)));
    gaps.fold(Fidelity::default(), |sum, gap| Fidelity {
        tokens: sum.tokens.saturating_add(1),
        differing: sum.differing.saturating_add((gap > 0.0).into()),
        largest_gap: sum.largest_gap.max(gap),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(gaps: &[Option<f32>]) -> Verdict {
        judge(Check::new(Verdict::Agrees, None, None), measure(gaps)).verdict
    }

    #[test]
    fn only_near_ties_may_differ() {
        let near = [Some(0.0), Some(0.125), Some(0.0)];
        assert_eq!(measure(&near), Fidelity { tokens: 3, differing: 1, largest_gap: 0.125 });
        assert_eq!(verdict(&near), Verdict::Agrees);
        assert_eq!(verdict(&[Some(0.0), Some(1.0)]), Verdict::Wrong);
        assert_eq!(verdict(&[None]), Verdict::Wrong);
    }
}
