//! How many tokens each of the user's prompts has.

use std::cmp::Reverse;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use pocketbench_measure::{CellSpec, Counted, Host, Memo, ModelSpec, Prompts};
use pocketbench_models::Forecast;

use crate::console;

/// More prompts than fit a screen are summed up, with the longest few.
const MOST_LISTED: usize = 40;
const LONGEST: usize = 5;

pub(super) struct Counts<'a> {
    host: &'a Host,
    /// By the model, the prompts, and whether they have an image or a recording.
    known: Memo<(ModelSpec, Arc<Prompts>, bool), Count>,
}

#[derive(Clone)]
struct Count {
    model: String,
    text: String,
    counted: Option<Rc<Counted>>,
}

impl<'a> Counts<'a> {
    pub(super) fn new(host: &'a Host) -> Self {
        Self { host, known: Memo::default() }
    }

    /// `None` for built-in prompts, and for those that can't be counted yet.
    pub(super) fn of(
        &self,
        cell: &CellSpec,
        model: &str,
        gguf: Option<&Forecast>,
    ) -> Result<Option<Rc<Counted>>> {
        let (prompts, has_media) = (&cell.workload.prompts, cell.workload.media.is_some());
        if !prompts.are_the_users() {
            return Ok(None);
        }
        let count = || {
            let counted = Counted::of(self.host, cell, gguf)?;
            let text = match &counted {
                Ok(own) if has_media => {
                    format!(", without the image or audio:\n\n{}", table(own, prompts))
                }
                Ok(own) => format!(":\n\n{}", table(own, prompts)),
                Err(why) => format!(
                    " are not counted, so may not fit the context: {}\n",
                    console::plain(why)
                ),
            };
            Ok(Count { model: console::plain(model), text, counted: counted.ok().map(Rc::new) })
        };
        Ok(self.known.get((cell.model.clone(), prompts.clone(), has_media), count)?.counted)
    }

    /// Models that count alike share one.
    pub(super) fn tables(&self) -> String {
        let all = self.known.values();
        let section = |text: &String| {
            let models = all.iter().filter(|own| own.text == *text).map(|own| &own.model);
            format!("The prompts for {}{text}\n", models.unique().join(", "))
        };
        all.iter().map(|own| &own.text).unique().map(section).collect()
    }
}

fn table(counted: &Counted, prompts: &Prompts) -> String {
    let (mut cases, mut summary) = (counted.lengths.iter().collect_vec(), String::new());
    if cases.len() > MOST_LISTED {
        cases.sort_by_key(|case| Reverse(case.tokens_in()));
        let [most, median, least] =
            [0, cases.len() / 2, cases.len() - 1].map(|at| cases[at].tokens_in());
        summary = format!(
            "These are the longest of {}, which have {least} to {most} tokens and a median of {median}.\n",
            cases.len()
        );
        cases.truncate(LONGEST);
    }
    let columns = if counted.most_cached() > 0 { 4 } else { 3 };
    let rows = cases.iter().map(|case| {
        let place = console::plain(prompts.place_of(&case.name).unwrap_or_default());
        let [new, cached] = [case.prompt_tokens, case.cached_tokens].map(|own| own.to_string());
        [case.name.clone(), place, new, cached][..columns].to_vec()
    });
    console::table(&["case", "from", "tokens", "cached"][..columns], &rows.collect_vec()) + &summary
}
