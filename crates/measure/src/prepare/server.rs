//! A server's cell.

use std::sync::Arc;

use anyhow::{Result, bail};
use pocketbench_device::{Device, Stop};
use pocketbench_external::{CLOCK, Prompt, Server};
use pocketbench_protocol::Failure;
use pocketbench_results::{Case, Cell, DeviceProfile, External, TimedBy};
use sha2::{Digest, Sha256};

use super::memo::Memo;
use super::workload;
use crate::executor::ServerExecutor;
use crate::prepare::workload::Lengths;
use crate::{CellSpec, ManagedDevice, ModelSpec, Prompts};

type Read = (ServerExecutor, Lengths);

type Question = (Arc<Server>, ModelSpec, Arc<Prompts>);

/// Those of one device. A server is asked once, whatever the length of its answers.
#[derive(Default)]
pub(super) struct ServerCells {
    known: Memo<Question, (String, Result<Read, Failure>)>,
}

impl ServerCells {
    /// Fills in `cell`. The error of one that can't run is a [`Failure`].
    pub(super) fn prepare(
        &self,
        spec: &CellSpec,
        asked: &Arc<Server>,
        cell: &mut Cell,
        managed: &mut ManagedDevice,
    ) -> Result<ServerExecutor> {
        let (server, prompts) =
            (managed.retry(|device, _| asked.on(device))?, &spec.workload.prompts);
        let (name, read) =
            self.known.get((asked.clone(), spec.model.clone(), prompts.clone()), || {
                let model = match &spec.model {
                    ModelSpec::Served(Some(named)) => Ok(named.clone()),
                    _ => Stop::apart(only_model(&server, managed))?,
                };
                let name = model.as_deref().map_or("unknown model", public_name).to_owned();
                Ok((
                    name,
                    Stop::apart(
                        model
                            .map_err(Into::into)
                            .and_then(|model| read(&server, model, prompts, managed)),
                    )?,
                ))
            })?;
        let lengths =
            read.as_ref().map_or_else(|_| prompts.known_lengths(), |(_, lengths)| lengths.clone());
        (cell.model, cell.workload) = (name, workload::cases(&lengths, &spec.workload));
        cell.device = profile(&server, managed.device);
        cell.external = Some(External {
            timing: TimedBy::ClientTimed,
            clock: CLOCK.into(),
            ..External::default()
        });
        Ok(read?.0)
    }
}

fn only_model(server: &Server, managed: &mut ManagedDevice) -> Result<String> {
    let listed = managed.retry(|device, limits| Ok(server.connect(device, limits)?.models()?))?;
    match &listed[..] {
        [only] => Ok(only.clone()),
        [] => bail!(Failure::failed("the server lists no model: name one with --served-model")),
        several => bail!("the server has {}: choose with --served-model", several.join(", ")),
    }
}

/// Only the server can count the user's own prompts.
fn read(
    server: &Server,
    model: String,
    prompts: &Prompts,
    managed: &mut ManagedDevice,
) -> Result<Read> {
    let mut lengths = prompts.known_lengths();
    let mut all: Vec<_> = lengths.iter().map(|case| Prompt::Sized(case.prompt_tokens)).collect();
    for (name, messages) in prompts.chats() {
        let prompt = Prompt::Chat(messages.to_vec());
        let tokens = managed.retry(|device, limits| {
            Ok(server.connect(device, limits)?.length(&model, &prompt)?)
        })?;
        lengths.push(Case::new(name, tokens, 0));
        all.push(prompt);
    }
    let server = managed
        .retry(|device, limits| Ok(server.connect(device, limits)?.study(&model, &all)?))?;
    Ok((ServerExecutor { server, model, prompts: all }, lengths))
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
    DeviceProfile {
        id: hash.chars().take(own.id.len()).collect(),
        name: "A server elsewhere".into(),
        ..DeviceProfile::default()
    }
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
