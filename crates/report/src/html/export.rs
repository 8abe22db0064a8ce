//! Charts as files of their own.

use anyhow::Result;
use pocketbench_results::{Summary, visible};
use sha2::{Digest, Sha256};

use super::{chart, draw};
use crate::page::labels::DeviceRows;

/// Of a device's name, in a file's name.
const LONGEST_SLUG: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chart {
    /// Lower-case ASCII letters, digits and hyphens, then `.svg`. It depends on the device and the
    /// kind of chart alone, so links to it outlive new results.
    pub file_name: String,
    /// Plain text on one line, which still needs escaping for Markdown or HTML.
    pub title: String,
    /// A whole document with a background of its own, light or dark as the reader prefers.
    pub svg: String,
}

/// Those of some devices.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Charts {
    pub drawn: Vec<Chart>,
    /// How each device's files are named, even if it has none.
    stems: Vec<String>,
}

impl Charts {
    /// Whether a file of this name would be a chart of one of these devices that is no longer drawn.
    pub fn is_left_over(&self, file_name: &str) -> bool {
        let is_slug = |slug: &str| {
            let numbered =
                slug.rsplit_once('-').filter(|(_, number)| number.parse::<u32>().is_ok());
            chart::SLUGS.contains(&numbered.map_or(slug, |(slug, _)| slug))
        };
        let slug =
            |stem: &String| file_name.strip_prefix(stem)?.strip_prefix('-')?.strip_suffix(".svg");
        self.stems.iter().filter_map(slug).any(is_slug)
            && self.drawn.iter().all(|chart| chart.file_name != file_name)
    }
}

/// Each device's charts, where it has the data for them. The same rows give the same bytes.
pub(crate) fn charts(rows: &[&Summary]) -> Result<Charts> {
    let mut charts = Charts::default();
    for (figures, device) in chart::by_device(rows) {
        let stem = stem(&device);
        for figure in figures {
            charts.drawn.push(Chart {
                file_name: format!("{stem}-{}.svg", figure.slug),
                title: format!("{}: {}", figure.title, visible(&device.heading)),
                svg: draw::alone(&figure, &device)?,
            });
        }
        charts.stems.push(stem);
    }
    Ok(charts)
}

/// The hash keeps apart two phones of one model, and one phone before and after an update.
fn stem(device: &DeviceRows) -> String {
    let Some(profile) = device.rows.first().map(|first| &first.row.cell.device) else {
        return String::new();
    };
    let words = profile.name.split(|c: char| !c.is_ascii_alphanumeric());
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let name: String = name.to_ascii_lowercase().chars().take(LONGEST_SLUG).collect();
    let identity = (
        &profile.id,
        &profile.name,
        profile.os.as_deref().unwrap_or_default(),
        profile.cores.unwrap_or(0),
        profile.connection,
    );
    let hash = Sha256::digest(serde_json::json!(identity).to_string());
    let hash: String = hash.iter().take(4).map(|byte| format!("{byte:02x}")).collect();
    let name = if name.is_empty() { "device" } else { name.trim_end_matches('-') };
    format!("{name}-{hash}")
}
