//! One file for each tool, and the checks that they share.

mod genie;
mod geniex;
mod llama_bench;
mod mnn;

use anyhow::{Context, Result, bail, ensure};
use pocketbench_protocol::{Failure, Reported};

pub(crate) use genie::Genie;
pub(crate) use geniex::GenieX;
pub(crate) use llama_bench::LlamaBench;
pub(crate) use mnn::Mnn;

use crate::{Ask, Bundle, BundleKind, Finding, Setup, Tool, Weights};

/// Flags, each with its value.
#[derive(Default)]
struct Flags(Vec<String>);

impl Flags {
    fn with(mut self, flag: &str, value: impl ToString) -> Self {
        self.0.extend([flag.into(), value.to_string()]);
        self
    }

    fn with_some(self, flag: &str, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.with(flag, value),
            None => self,
        }
    }
}

impl<'a> Ask<'a> {
    fn bundle(&self, tool: &dyn Tool, kind: BundleKind) -> Result<&'a Bundle, Failure> {
        match self.weights {
            Weights::Bundle(bundle) if bundle.kind == kind => Ok(bundle),
            _ => Err(self.wrong_model(tool, kind.described())),
        }
    }

    fn wrong_model(&self, tool: &dyn Tool, wanted: &str) -> Failure {
        let given = match self.weights {
            Weights::Gguf => "a GGUF",
            Weights::Bundle(bundle) => bundle.kind.described(),
        };
        Failure::unsupported(format!("{} takes {wanted}, not {given}", tool.name()))
    }

    /// `settings` are named as `Settings::chosen` names them.
    fn within(&self, what: &str, backends: &[&str], settings: &[&str]) -> Result<(), Failure> {
        let backend = self.backend.as_str();
        if !backends.contains(&backend) {
            let known = backends.join(", ");
            return Err(Failure::unsupported(format!(
                "{what} has no {backend} backend, only {known}"
            )));
        }
        if backend != "cpu" && self.settings.gpu_layers == Some(0) {
            let cause =
                format!("with no layers on {backend}, {what} runs on the CPU: ask for that");
            return Err(Failure::unsupported(cause));
        }
        match self.settings.chosen().into_iter().find(|(name, _)| !settings.contains(name)) {
            Some((name, _)) => {
                Err(Failure::unsupported(format!("{what} has no setting for {name}")))
            }
            None => Ok(()),
        }
    }

    fn fits(&self, bundle: &Bundle) -> Result<(), Failure> {
        let (prompt, generated) = (self.prompt_tokens, self.gen_tokens);
        match bundle.context.filter(|context| prompt.saturating_add(generated) > *context) {
            Some(context) => Err(Failure::unsupported(format!(
                "{prompt} tokens in and {generated} out don't fit the bundle's fixed context of {context}"
            ))),
            None => Ok(()),
        }
    }

    fn in_scratch(&self, name: &str) -> String {
        format!("{}/{name}", self.scratch)
    }

    /// Where the NPU's loader finds the libraries that run on it.
    fn dsp_path(&self) -> (&'static str, String) {
        ("ADSP_LIBRARY_PATH", self.library_folders.join(";"))
    }

    /// `threads` is whether they were ours to set.
    fn ran_on(&self, setup: &Setup, threads: bool) -> Result<()> {
        let (tool, backend) = (setup.engine, self.backend.as_str());
        ensure!(setup.backend == backend, "{tool} ran on {}, not {backend}", setup.backend);
        let (ran, asked) = (setup.threads, self.threads);
        ensure!(!threads || ran == asked, "{tool} ran {ran} threads, not {asked}");
        Ok(())
    }

    /// The figures, if they have each rate that the case has.
    fn complete(&self, tool: &dyn Tool, mut figures: Reported) -> Result<Reported> {
        let program = tool.program();
        ensure!(figures.prefill_tps.is_some(), "{program} gave no prefill rate");
        if self.gen_tokens == 1 {
            figures.decode_tps = None;
        } else if figures.decode_tps.is_none() {
            bail!(
                "{program} gave no decode rate, as when the model ends its answer at once: try \
                 another prompt length"
            );
        }
        Ok(figures)
    }
}

/// The one test in a call's report.
fn only_test(
    tool: &dyn Tool,
    report: Option<&String>,
    parse: fn(&str) -> Result<Vec<Finding>>,
) -> Result<Finding> {
    let program = tool.program();
    let mut tests = parse(report.map_or("", String::as_str))
        .with_context(|| format!("can't read the results of {program}"))?;
    tests.retain(|test| test.setup.engine == tool.name());
    ensure!(tests.len() < 2, "{program} gave {} results, not one", tests.len());
    tests.pop().with_context(|| format!("{program} gave no results"))
}
