//! One case through a vendor's tool.

use std::path::PathBuf;

use anyhow::{Context, Result};
use pocketbench_device::{Device, Limits, Program};
use pocketbench_models::{ModelFile, Store};
use pocketbench_peers::{Ask, Bundle, Call, Reading, Weights};
use pocketbench_protocol::{Bytes, Case, CellEntry, Failure, Memory, ModelInfo, Nanos, Span};
use sha2::{Digest, Sha256};

use crate::outside::{Placed, filler, unknown};
use crate::station::{Input, Role};

/// A bundle whose files have been hashed.
pub(crate) struct Bundled {
    pub(crate) bundle: Bundle,
    pub(crate) files: Vec<ModelFile>,
    pub(super) info: ModelInfo,
}

#[derive(Clone)]
pub(in crate::measure) struct ToolWork {
    pub(in crate::measure) placed: Placed,
    /// On the device.
    pub(super) model: String,
    /// With its folder there.
    pub(super) bundle: Option<(Bundle, String)>,
}

impl Bundled {
    pub(crate) fn new(bundle: Bundle, store: &Store) -> Result<Self> {
        let (mut files, mut bytes) = (Vec::new(), 0);
        for path in bundle.files.iter().map(|file| bundle.folder.join(file)) {
            bytes += path.metadata().with_context(|| path.display().to_string())?.len();
            files.push(ModelFile { sha256: store.sha256(&path)?, path });
        }
        let joined: String = files.iter().map(|file| file.sha256.as_str()).collect();
        let info = ModelInfo {
            sha256: hex::encode(Sha256::digest(joined)),
            bytes: Bytes(bytes),
            architecture: bundle.architecture.clone(),
            ..unknown::weights()
        };
        Ok(Self { bundle, files, info })
    }

    /// Gives its folder, its entry and all its files on the device.
    pub(super) fn install(&self, device: &Device) -> Result<(String, String, Vec<Input>)> {
        let Bundle { folder, files, entry, .. } = &self.bundle;
        let hashes = self.files.iter().map(|file| file.sha256.clone());
        let hashed: Vec<(PathBuf, _)> = files.iter().cloned().zip(hashes).collect();
        let (folder, paths) = device.install_tree(None, folder, &hashed)?;
        let inputs = Input::all(Role::Model, &paths, hashed.iter().map(|(_, hash)| hash));
        let entry = files.iter().zip(paths).find(|(file, _)| *file == entry);
        Ok((folder, entry.context("the bundle lacks its own configuration")?.1, inputs))
    }
}

impl ToolWork {
    pub(super) fn run(
        &self,
        (cell, case): (&CellEntry, &Case),
        device: &Device,
        limits: &Limits,
        waiting: &mut dyn FnMut(),
    ) -> Result<(Reading, Memory), Failure> {
        let Placed { tool, folder, executable, library_folders, .. } = &self.placed;
        let failed = |error| Failure::failed(format!("{error:#}"));
        let scratch = device.scratch().map_err(failed)?;
        let ask = Ask {
            weights: self.bundle.as_ref().map_or(Weights::Gguf, |it| Weights::Bundle(&it.0)),
            model: &self.model,
            scratch: scratch.path(),
            library_folders,
            backend: &cell.backend,
            threads: cell.threads,
            context: cell.context,
            settings: &cell.details.settings,
            prompt_tokens: case.prompt_tokens,
            gen_tokens: case.gen_tokens,
            prompt: &filler(case.prompt_tokens),
        };
        let mut finished = Vec::new();
        for Call { arguments, variables, inputs, report } in tool.calls(&ask)? {
            let owned = |(name, value): (&str, String)| (name.into(), value);
            let program = Program {
                executable: executable.clone(),
                arguments,
                variables: variables.into_iter().map(owned).collect(),
                library_folders: library_folders.clone(),
                folder: self.bundle.as_ref().map_or(folder, |it| &it.1).clone(),
                cpus: cell.details.launch.cpus.clone(),
                inputs: inputs.into_iter().map(owned).collect(),
                report: report.map(Into::into),
            };
            finished.push(scratch.run(&program, limits, waiting)?);
        }
        let reports: Vec<_> = finished.iter().map(|it| it.report.clone()).collect();
        let mut reading = tool.read(&ask, &reports).map_err(failed)?;
        let spans: Option<Vec<_>> = finished.iter().map(|it| it.span).collect();
        reading.figures.process = spans.and_then(|spans| spans.into_iter().reduce(add));
        let peak_rss_bytes = finished.iter().filter_map(|it| it.peak_rss_bytes).max();
        Ok((reading, Memory { peak_rss_bytes, ..Memory::default() }))
    }
}

fn add(one: Span, other: Span) -> Span {
    let sum = |(one, other): (Nanos, Nanos)| Nanos(one.0.saturating_add(other.0));
    Span {
        wall_ns: sum((one.wall_ns, other.wall_ns)),
        cpu_ns: one.cpu_ns.zip(other.cpu_ns).map(sum),
    }
}
