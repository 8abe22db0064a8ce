//! Colours. Charts are drawn in the light ones, and a style sheet swaps in the dark ones.

use std::collections::BTreeSet;

use plotters::style::RGBColor;
use pocketbench_protocol::Engine;
use pocketbench_results::Summary;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Hue {
    /// Its CSS variable.
    name: &'static str,
    light: u32,
    dark: u32,
}

pub(super) const PAPER: Hue = Hue { name: "paper", light: 0xFFFFFF, dark: 0x171B22 };
pub(super) const INK: Hue = Hue { name: "ink", light: 0x1B222C, dark: 0xE8ECF2 };
pub(super) const QUIET: Hue = Hue { name: "quiet", light: 0x58626F, dark: 0xA2ACBA };
pub(super) const RULE: Hue = Hue { name: "rule", light: 0xE1E5EA, dark: 0x2F3742 };
pub(super) const CAUTION: Hue = Hue { name: "caution", light: 0x9A4A00, dark: 0xF2B879 };

/// The light ones are Okabe and Ito's, which stay apart in the common kinds of colour blindness.
const ENGINES: [Hue; 6] = [
    Hue { name: "blue", light: 0x0072B2, dark: 0x3D97DB },
    Hue { name: "orange", light: 0xE69F00, dark: 0xE6A417 },
    Hue { name: "pink", light: 0xCC79A7, dark: 0xD68AB4 },
    Hue { name: "green", light: 0x009E73, dark: 0x12AD82 },
    Hue { name: "vermilion", light: 0xD55E00, dark: 0xE8702A },
    Hue { name: "sky", light: 0x56B4E9, dark: 0x9AD6F7 },
];
const GREY: Hue = Hue { name: "grey", light: 0x858E99, dark: 0x8C96A3 };

impl Hue {
    pub(super) fn rgb(self) -> RGBColor {
        let [_, red, green, blue] = self.light.to_be_bytes();
        RGBColor(red, green, blue)
    }
}

/// An engine whose manifest names a colour has it in every report, and any other has one in every
/// chart of a report.
pub(crate) struct Hues(Vec<(Engine, Hue)>);

impl Hues {
    pub(crate) fn among(rows: &[&Summary]) -> Self {
        let named = pocketbench_manifest::all().iter().filter_map(|(engine, manifest)| {
            let hue =
                ENGINES.into_iter().find(|hue| manifest.colour.as_deref() == Some(hue.name))?;
            Some((engine.clone(), hue))
        });
        let named: Vec<_> = named.collect();
        let engines: BTreeSet<_> = rows.iter().map(|row| &row.cell.engine).collect();
        let others =
            engines.into_iter().filter(|engine| named.iter().all(|(known, _)| known != *engine));
        let spare = ENGINES.into_iter().filter(|hue| named.iter().all(|(_, taken)| taken != hue));
        Self(others.cloned().zip(spare).chain(named.iter().cloned()).collect())
    }

    pub(crate) fn of(&self, engine: &Engine) -> Hue {
        self.0.iter().find(|(known, _)| known == engine).map_or(GREY, |(_, hue)| *hue)
    }
}

/// plotters writes no classes, so shapes are selected by the colour that they were drawn in.
pub(crate) fn css() -> String {
    let neutral = [PAPER, INK, QUIET, RULE, CAUTION, GREY].into_iter();
    let all: Vec<Hue> = neutral.chain(ENGINES).collect();
    let variables = |shade: fn(&Hue) -> u32| -> String {
        all.iter().map(|hue| format!("--{}:#{:06X};", hue.name, shade(hue))).collect()
    };
    let swaps = all.iter().flat_map(|Hue { name, light, .. }| {
        ["fill", "stroke"]
            .map(|paint| format!("[{paint}=\"#{light:06X}\"]{{{paint}:var(--{name})}}"))
    });
    format!(
        ":root{{{}}}\n@media screen and (prefers-color-scheme:dark){{:root{{{}}}{}}}\n{}",
        variables(|hue| hue.light),
        variables(|hue| hue.dark),
        swaps.collect::<String>(),
        include_str!("../templates/chart.css"),
    )
}
