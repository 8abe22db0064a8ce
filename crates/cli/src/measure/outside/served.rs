//! A server's cells: one for each model and output length, as its settings are its own.

use anyhow::{Result, bail};
use pocketbench_device::Device;
use pocketbench_protocol::{
    Case, Cell, CellDetails, CellEntry, DeviceProfile, Failure, Outside, Timing,
};
use sha2::{Digest, Sha256};

use super::OutsideWork;
use super::plan::{blank, planned};
use crate::answers;
use crate::measure::Matrix;
use crate::measure::plan::PlannedCell;
use crate::options::distinct;
use crate::outside::server::{CLOCK, Prompt, Server};
use crate::outside::{OPENAI, unknown};
use crate::prompts::Prompts;
use crate::station::Station;

/// In place of a backend, which a server doesn't tell.
pub(crate) const BACKEND: &str = "server";

#[derive(Clone)]
pub(in crate::measure) struct Served {
    pub(in crate::measure) server: Server,
    pub(super) model: String,
    /// One for each case.
    pub(in crate::measure) prompts: Vec<Prompt>,
}

pub(super) fn cells<'a>(
    matrix: &Matrix,
    server: &Server,
    prompts: &Prompts,
    station: &mut Station,
) -> Result<Vec<PlannedCell<'a>>> {
    let server = station.persist(|device, _| server.on(device))?;
    let models = match &server.models[..] {
        [] => vec![answers::failure(only_model(&server, station))?],
        named => distinct(named.iter().cloned()).into_iter().map(Ok).collect(),
    };
    let mut cells = Vec::new();
    for model in models {
        let name = model.as_deref().map_or("unknown model", public_name).to_owned();
        let read = match model {
            Ok(model) => answers::failure(read(&server, model, prompts, station))?,
            Err(failure) => Err(failure),
        };
        let lengths = read.as_ref().map_or_else(|_| prompts.known_lengths(), |it| it.1.clone());
        for &gen_tokens in &matrix.gen_tokens {
            let case = |(name, prompt_tokens)| Case { name, prompt_tokens, gen_tokens };
            let route = (OPENAI.parse()?, BACKEND.parse()?);
            let CellEntry { core, details } = blank(matrix, station, route, unknown::weights());
            let core = Cell {
                model: name.clone(),
                workload: lengths.iter().cloned().map(case).collect(),
                device: profile(&server, station.device),
                ..core
            };
            let outside =
                Outside { timing: Timing::ClientTimed, clock: CLOCK.into(), ..Outside::default() };
            let details = CellDetails { outside: Some(outside), ..details };
            let work = read.clone().map(|(served, _)| OutsideWork::Server(served));
            cells.push(planned(CellEntry { core, details }, work));
        }
    }
    Ok(cells)
}

fn only_model(server: &Server, station: &mut Station) -> Result<String> {
    let listed = station
        .persist(|device, limits| Ok(server.connect(device, limits, &mut || {})?.models()?))?;
    match &listed[..] {
        [only] => Ok(only.clone()),
        [] => bail!(Failure::failed("the server lists no model: name one with --served-model")),
        several => bail!("the server has {}: choose with --served-model", several.join(", ")),
    }
}

/// With each case's name and length. Only the server can count the user's own prompts.
fn read(
    server: &Server,
    model: String,
    prompts: &Prompts,
    station: &mut Station,
) -> Result<(Served, Vec<(String, u32)>)> {
    let mut lengths = prompts.known_lengths();
    let mut all: Vec<_> = lengths.iter().map(|&(_, tokens)| Prompt::Sized(tokens)).collect();
    for (name, messages) in prompts.chats() {
        let prompt = Prompt::Chat(messages.to_vec());
        let tokens = station.persist(|device, limits| {
            Ok(server.connect(device, limits, &mut || {})?.length(&model, &prompt)?)
        })?;
        lengths.push((name.into(), tokens));
        all.push(prompt);
    }
    let server = station.persist(|device, limits| {
        Ok(server.connect(device, limits, &mut || {})?.study(&model, &all)?)
    })?;
    Ok((Served { server, model, prompts: all }, lengths))
}

/// llama-server may name a model by its file's path.
fn public_name(id: &str) -> &str {
    let is_path = id.starts_with(['/', '.', '~'])
        || ["\\", ":/", ".gguf"].iter().any(|sign| id.contains(sign));
    let name = id.rsplit(['/', '\\']).find(|part| is_path && !part.is_empty()).unwrap_or(id);
    name.trim_end_matches(".gguf")
}

/// A server that the host reaches over a network is not the host's speed.
fn profile(server: &Server, device: &Device) -> DeviceProfile {
    let own = device.profile().clone();
    if server.address.is_local() || device.serial().is_some() {
        return own;
    }
    let hash = hex::encode(Sha256::digest(server.address.of(&own.id)));
    unknown::device(hash.chars().take(own.id.len()).collect(), "A server elsewhere")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_models_name_keeps_its_owner_and_loses_its_folders() {
        let ids = ["Qwen/m:1b", "/home/al/m/", "C:/Users/al/m", "C:\\al\\m.gguf", "al/m.gguf"];
        assert_eq!(ids.map(public_name), ["Qwen/m:1b", "m", "m", "m", "m"]);
    }
}
