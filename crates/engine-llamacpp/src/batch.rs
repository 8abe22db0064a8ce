//! Tokens as llama.cpp takes them. Their positions are given, as after an image those can't be told
//! from the cache.

use anyhow::{Result, ensure};
use llama_cpp_sys_2 as sys;
use pocketbench_protocol::TokenId;

/// The tokens of a batch whose logits are wanted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Outputs {
    None,
    Last,
    All,
}

/// Allocated once, so that nothing is allocated for a token.
pub(crate) struct Batch {
    raw: sys::llama_batch,
    room: usize,
}

impl Batch {
    pub(crate) fn new(room: u32) -> Result<Self> {
        // SAFETY: the call only allocates.
        let raw = unsafe { sys::llama_batch_init(room.try_into()?, 0, 1) };
        Ok(Self { raw, room: room as usize })
    }

    pub(crate) fn room(&self) -> usize {
        self.room
    }

    pub(crate) fn fill(
        &mut self,
        tokens: &[TokenId],
        first: sys::llama_pos,
        outputs: Outputs,
    ) -> Result<&sys::llama_batch> {
        ensure!(tokens.len() <= self.room, "{} tokens don't fit a batch", tokens.len());
        self.raw.n_tokens = tokens.len().try_into()?;
        for ((index, &token), position) in tokens.iter().enumerate().zip(first..) {
            let last = index + 1 == tokens.len();
            let output = outputs == Outputs::All || outputs == Outputs::Last && last;
            // SAFETY: each array has `room` places, and each place one sequence id. llama.cpp refuses
            // a token that is outside the vocabulary.
            unsafe {
                self.raw.token.add(index).write(token.cast_signed());
                self.raw.pos.add(index).write(position);
                self.raw.n_seq_id.add(index).write(1);
                self.raw.seq_id.add(index).read().write(0);
                self.raw.logits.add(index).write(output.into());
            }
        }
        Ok(&self.raw)
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        // SAFETY: nothing uses the batch after this.
        unsafe { sys::llama_batch_free(self.raw) }
    }
}
