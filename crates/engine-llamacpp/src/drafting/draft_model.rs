//! A smaller model with the same vocabulary, decoded greedily.

use std::rc::Rc;

use anyhow::{Context as _, Result, ensure};
use pocketbench_protocol::{Failure, TokenId};
use pocketbench_runner::argmax;

use super::drafter::Drafter;
use crate::batch::Outputs;
use crate::context::{Context, Recipe};
use crate::model::Model;

/// The sizes of one family pad one vocabulary differently. llama.cpp's own tools allow this much.
const MOST_PADDING: usize = 128;
/// Those tools don't compare the first ids either, which fine-tunes rename.
const FIRST_COMPARED: usize = 5;

pub(super) struct DraftModel {
    context: Context,
    /// The ids that both models have.
    shared: usize,
    /// Where the latest token is, in a context that holds none of the prompt's media.
    start: i32,
    /// What is to be read next. After a draft, its last token.
    tokens: Vec<TokenId>,
    /// A draft's last token that was accepted, and is read together with the next.
    unread: Option<TokenId>,
}

impl DraftModel {
    pub(super) fn new(recipe: &Recipe, target: &Context, path: &str) -> Result<Self> {
        let model = Model::load(recipe.library, path, recipe.settings, false)?;
        let shared = shared_vocabulary(target.model(), &model)?;
        ensure!(
            !model.is_recurrent(),
            Failure::unsupported(
                "llama.cpp can't take a draft back out of a recurrent draft model: use another, or \
                 --draft mtp"
            )
        );
        let context = Context::new(recipe, Rc::new(model), |_| ())?;
        Ok(Self { context, shared, start: 0, tokens: Vec::new(), unread: None })
    }

    /// Any token serves for one that this model lacks: only the draft can suffer.
    fn known(&self, token: TokenId) -> TokenId {
        if (token as usize) < self.shared { token } else { 0 }
    }
}

impl Drafter for DraftModel {
    fn reset(&mut self) {
        self.context.clear();
        self.unread = None;
    }

    fn begin(&mut self, prompt: &[TokenId]) -> Result<()> {
        let unread = prompt.iter().skip(self.context.position().try_into()?);
        let prompt: Vec<_> = unread.map(|&token| self.known(token)).collect();
        self.context.decode(&prompt, Outputs::None)?;
        self.context.synchronize();
        Ok(())
    }

    fn draft(&mut self, tokens: &mut Vec<TokenId>, _: i32, most: usize) -> Result<()> {
        let latest = self.known(*tokens.last().context("there is no token to go on from")?);
        self.tokens.clear();
        self.tokens.extend(self.unread.take());
        self.start = self.context.position() + i32::try_from(self.tokens.len())?;
        self.tokens.push(latest);
        for _ in 0..most {
            self.context.decode(&self.tokens, Outputs::Last)?;
            let logits = &self.context.last_logits()?[..self.shared];
            let token = argmax(logits).context("the draft model's logits hold no number")?;
            self.tokens.clear();
            self.tokens.push(token.try_into()?);
            tokens.extend(&self.tokens);
        }
        Ok(())
    }

    fn settle(&mut self, accepted: usize, _: i32) -> Result<()> {
        let end = self.start + 1 + i32::try_from(accepted)?;
        self.unread = self.tokens.last().copied().filter(|_| end > self.context.position());
        self.context.truncate(end)
    }
}

fn shared_vocabulary(target: &Model, drafter: &Model) -> Result<usize> {
    let sizes = (target.vocabulary_size()?, drafter.vocabulary_size()?);
    let unlike = |how: String| {
        Failure::unsupported(format!(
            "the draft model has another vocabulary ({how}): use a smaller model of the same family"
        ))
    };
    ensure!(
        sizes.0.abs_diff(sizes.1) <= MOST_PADDING,
        unlike(format!("{} tokens, and the model has {}", sizes.1, sizes.0))
    );
    let shared = sizes.0.min(sizes.1);
    match (FIRST_COMPARED..shared).find(|&id| target.token_text(id) != drafter.token_text(id)) {
        Some(id) => Err(unlike(format!("token {id} differs")).into()),
        None => Ok(shared),
    }
}
