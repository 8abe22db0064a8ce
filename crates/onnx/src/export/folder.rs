//! Finds an export's graph, and the files that go with it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::data;
use crate::files::GENAI_CONFIG;

/// Where Optimum's and transformers.js's repositories keep their graphs.
const SUBFOLDER: &str = "onnx";

/// Enough names to recognise, on one line.
const NAMES_SHOWN: usize = 4;

/// The folder that holds the graph, as an absolute path.
pub(super) struct Folder(PathBuf);

pub(super) fn is_graph(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"))
}

impl Folder {
    /// Returns the graph's path too. A link to the graph is not followed: in the hub's cache, it leads
    /// away from the graph's other files.
    pub fn locate(path: &Path) -> Result<(Folder, PathBuf)> {
        ensure!(path.exists(), "no such file or folder: check the path");
        let graph = if path.is_dir() { graph_in(path)? } else { std::path::absolute(path)? };
        let (Some(folder), Some(name)) = (graph.parent(), graph.file_name()) else {
            bail!("not a file: give an ONNX folder or a .onnx file");
        };
        // Engines join other names to it, which Windows's `\\?\` form would not take.
        let folder = dunce::canonicalize(folder).context("can't read its folder")?;
        let graph = folder.join(name);
        Ok((Folder(folder), graph))
    }

    /// Looks beside the graph, then one folder up.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.0.ancestors().take(2).map(|folder| folder.join(name)).find(|path| path.exists())
    }

    pub fn name(&self) -> String {
        let mut names = self.0.ancestors().take(2).filter_map(Path::file_name);
        names.find(|&name| name != SUBFOLDER).unwrap_or(SUBFOLDER.as_ref()).display().to_string()
    }
}

fn graph_in(folder: &Path) -> Result<PathBuf> {
    let genai = folder.join(GENAI_CONFIG);
    if genai.exists() {
        let config = data::json(&genai)?;
        let name = config["model"]["decoder"]["filename"].as_str().with_context(|| {
            format!("{GENAI_CONFIG} has no model.decoder.filename: name the .onnx file itself")
        })?;
        return Ok(folder.join(data::plain_name(name)?));
    }
    let mut graphs = graphs_in(folder)?;
    if graphs.is_empty() && folder.join(SUBFOLDER).is_dir() {
        graphs = graphs_in(&folder.join(SUBFOLDER))?;
    }
    match graphs.as_slice() {
        [] => bail!("a folder with no .onnx file: give an ONNX export's folder, or a .gguf file"),
        [graph] => Ok(graph.clone()),
        several => {
            let names: Vec<_> = (several.iter().take(NAMES_SHOWN))
                .map(|path| path.strip_prefix(folder).unwrap_or(path).display().to_string())
                .collect();
            let (count, names) = (several.len(), names.join(", "));
            let more = if count > NAMES_SHOWN { ", ..." } else { "" };
            bail!("a folder with {count} .onnx files ({names}{more}): name the file to run")
        }
    }
}

fn graphs_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut graphs = Vec::new();
    for entry in fs::read_dir(folder).context("can't read it")? {
        let entry = entry.context("can't read it")?;
        // macOS leaves a hidden ._NAME beside each file that it copies to a foreign disk.
        let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !hidden && is_graph(&entry.path()) {
            graphs.push(entry.path());
        }
    }
    graphs.sort();
    Ok(graphs)
}
