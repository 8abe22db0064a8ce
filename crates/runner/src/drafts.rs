//! Counts what an engine drafts and how much of it becomes output, so that no engine counts for itself.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use pocketbench_protocol::{Drafting, Drafts, TokenId};

pub(crate) struct DraftCount {
    /// The part of the latest draft that no step has reached yet.
    pending: VecDeque<TokenId>,
    pub(crate) drafts: Drafts,
}

impl DraftCount {
    pub(crate) fn new() -> Self {
        let pending = VecDeque::with_capacity(Drafting::MOST_TOKENS as usize);
        Self { pending, drafts: Drafts::default() }
    }

    /// `room` is how many drafted tokens could still be checked.
    pub(crate) fn propose(&mut self, tokens: &[TokenId], room: usize) -> Result<()> {
        let (count, room) = (tokens.len(), room.min(Drafting::MOST_TOKENS as usize));
        ensure!(count <= room, "the engine drafted {count} tokens where there was room for {room}");
        self.pending.clear();
        self.pending.extend(tokens);
        self.drafts.drafted += count as u32;
        Ok(())
    }

    /// Whether `chosen` is the next token of the draft. If not, the rest of the draft is void.
    pub(crate) fn settle(&mut self, chosen: TokenId) -> bool {
        let accepted = self.pending.pop_front() == Some(chosen);
        if accepted {
            self.drafts.accepted += 1;
        } else {
            self.pending.clear();
        }
        accepted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_accepted_after_the_first_miss() {
        let mut count = DraftCount::new();
        count.propose(&[1, 2, 3], 9).unwrap();
        assert_eq!([1, 7, 3].map(|token| count.settle(token)), [true, false, false]);
        count.propose(&[4], 9).unwrap();
        assert_eq!([4, 4].map(|token| count.settle(token)), [true, false]);
        assert_eq!((count.drafts.drafted, count.drafts.accepted), (4, 2));
    }

    #[test]
    fn a_draft_that_runs_past_the_output_is_refused() {
        assert!(DraftCount::new().propose(&[1, 2], 1).is_err());
    }
}
