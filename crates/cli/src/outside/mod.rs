//! Engines that have no runner: vendors' tools, and servers.

mod filler;
pub(crate) mod server;
mod tool;
pub(crate) mod unknown;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use pocketbench_protocol::Engine;

use crate::options::is_all;
pub(crate) use filler::filler;
use server::{Address, Server};
pub(crate) use tool::{Found, Placed};

/// In `--engine`, any server that speaks OpenAI's API.
pub(crate) const OPENAI: &str = "openai";

#[derive(clap::Args)]
#[group(id = "outside")]
#[command(
    next_help_heading = "Vendors' tools (mnn, geniex, genie, llama-bench) and servers (openai)"
)]
pub(crate) struct Options {
    /// Your copy of a tool: its folder with its libraries, or its executable; repeat it for more
    #[arg(long, value_name = "DIR")]
    tool: Vec<PathBuf>,

    /// An OpenAI-compatible server, such as http://localhost:8080/v1; localhost is --device
    #[arg(long)]
    pub(crate) url: Option<String>,

    /// The server's name for the model [default: --model if openai is the only engine, or the one that it lists]
    #[arg(long, value_name = "NAME")]
    pub(crate) served_model: Vec<String>,
}

/// Those that a part of a run measures.
#[derive(Default)]
pub(crate) struct Outside {
    pub(crate) tools: Vec<Found>,
    pub(crate) server: Option<Server>,
}

pub(crate) fn is_engine(engine: &Engine) -> bool {
    engine.as_str() == OPENAI || pocketbench_peers::tool(engine).is_some()
}

/// People know a tool by its program.
fn refuse_program(engine: &Engine) -> Result<()> {
    for tool in pocketbench_peers::tools() {
        ensure!(
            engine.as_str() != tool.program() || tool.program() == tool.name(),
            "{engine} is a program, and not an engine: use --engine {}",
            tool.name()
        );
    }
    Ok(())
}

impl Options {
    pub(crate) fn tools(&self) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for path in &self.tool {
            found.extend(Found::under(path).with_context(|| format!("--tool {}", path.display()))?);
        }
        Ok(found)
    }

    /// `--model` then names the server's own models, and no file.
    pub(crate) fn serves_alone(&self, asked: &[Engine]) -> bool {
        self.url.is_some()
            && self.tool.is_empty()
            && asked.iter().all(|engine| engine.as_str() == OPENAI)
    }

    /// Takes its own engines out of `asked`. A runner that goes by one of their names keeps it, unless
    /// the tool or the address is given.
    pub(crate) fn choose(
        &self,
        asked: &mut Vec<Engine>,
        has_runner: impl Fn(&Engine) -> bool,
        served: &[&str],
    ) -> Result<Outside> {
        asked.iter().filter(|engine| !has_runner(engine)).try_for_each(refuse_program)?;
        let (mut tools, all) = (self.tools()?, asked.iter().any(is_all));
        let names = |name: &str| asked.iter().any(|engine| engine.as_str() == name);
        tools.retain(|found| all || names(found.tool.name()));
        for path in &self.tool {
            ensure!(
                tools.iter().any(|found| found.given == *path),
                "--tool {} has no tool that --engine names or that reads the model",
                path.display()
            );
        }
        ensure!(
            self.url.is_none() || all || names(OPENAI),
            "--url is for a server: add {OPENAI} to --engine"
        );
        ensure!(self.served_model.is_empty() || self.url.is_some(), "--served-model needs --url");

        let mut for_runners = Vec::new();
        for engine in asked.drain(..) {
            let is_server = engine.as_str() == OPENAI;
            if tools.iter().any(|it| it.engine == engine) || (is_server && self.url.is_some()) {
                continue;
            }
            ensure!(
                !is_server || has_runner(&engine),
                "--engine {OPENAI} needs the server's address: add --url http://localhost:8080/v1"
            );
            match pocketbench_peers::tool(&engine).filter(|_| !has_runner(&engine)) {
                Some(tool) => tools.push(Found::on_path(tool)?),
                None => for_runners.push(engine),
            }
        }
        *asked = for_runners;

        let models = self.served_model.iter().map(String::as_str).chain(served.iter().copied());
        let server = |url: &String| {
            Server::new(Address::parse(url).context("--url")?, models.map(Into::into).collect())
        };
        Ok(Outside { tools, server: self.url.as_ref().map(server).transpose()? })
    }
}

impl Outside {
    pub(crate) fn is_empty(&self) -> bool {
        self.tools.is_empty() && self.server.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tools_program_is_answered_with_its_engine() {
        let refusal =
            |name: &str| refuse_program(&name.parse().unwrap()).err().map(|it| it.to_string());
        assert!(refusal("llm_bench").unwrap().ends_with("use --engine mnn"));
        assert!(refusal("genie-t2t-run").unwrap().ends_with("use --engine genie"));
        assert_eq!(["llama-bench", "mnn", "ort"].map(refusal), [None, None, None]);
    }
}
