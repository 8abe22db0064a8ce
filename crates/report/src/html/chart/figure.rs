//! What any chart is made of.

use crate::html::draw::palette::Hue;
use crate::page::Subject;
use crate::page::figures::bounds;

/// No measurement is outside this, and an axis can be laid over anything inside it.
const PLAUSIBLE: std::ops::Range<f64> = 1e-9..1e15;

pub(crate) struct Figure {
    /// Unique among a device's figures.
    pub slug: String,
    pub title: String,
    /// The unit, and which way is better.
    pub reading: &'static str,
    /// The settings that vary on the device, but not in this figure.
    pub shared: String,
    pub body: Body,
    pub notes: Vec<String>,
}

pub(crate) enum Body {
    /// Each group's best comes first.
    Bars {
        groups: Vec<Group<Bar>>,
        unit: &'static str,
        parts: &'static [&'static str],
    },
    /// Each row has a curve for each of the `units`.
    Curves {
        groups: Vec<Group<Vec<Curve>>>,
        x: Abscissa,
        units: &'static [&'static str],
    },
    Scatter {
        groups: Vec<Group<Point>>,
        frame: Frame,
    },
    /// Each row has a percentage for each of the `phases` that it went through.
    Shares {
        groups: Vec<Group<Vec<Option<f64>>>>,
        phases: Vec<&'static str>,
    },
}

/// What speed is set against memory in.
#[derive(Default)]
pub(crate) struct Frame {
    /// The axes' titles.
    pub memory: String,
    pub speed: String,
    pub most_memory: Option<f64>,
    pub least_speed: Option<f64>,
    pub chosen: Option<Point>,
}

pub(crate) type Curve = Vec<Point>;

/// How a row is told from the others.
pub(crate) struct Name {
    pub text: String,
    /// Why it may not be comparable with them. Empty if there is no reason.
    pub marks: String,
    pub hue: Hue,
    pub subject: Subject,
}

/// Rows that did the same work with the same model.
pub(crate) struct Group<T> {
    pub heading: String,
    pub members: Vec<(Name, T)>,
}

pub(crate) struct Bar {
    pub value: Estimate,
    /// What the value is made of, in a stacked bar.
    pub parts: Vec<f64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    pub value: f64,
    /// Half the width of the 95% interval of its logarithm.
    pub noise: Option<f64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub x: f64,
    pub y: Estimate,
}

#[derive(Clone, Copy)]
pub(crate) enum Abscissa {
    PromptTokens,
    Position,
}

pub(crate) fn members<T>(groups: &[Group<T>]) -> impl Iterator<Item = &(Name, T)> {
    groups.iter().flat_map(|group| &group.members)
}

impl Estimate {
    /// `None` for a value that can't be drawn.
    pub(super) fn new(value: Option<f64>, noise: Option<f64>) -> Option<Self> {
        let value = value.filter(|value| PLAUSIBLE.contains(value))?;
        Some(Self { value, noise: noise.filter(|noise| (0.0..PLAUSIBLE.end).contains(noise)) })
    }

    /// Its upper end may be infinite.
    pub(crate) fn interval(self) -> Option<(f64, f64)> {
        bounds(Some(self.value), self.noise)
    }
}

/// The slug and title of one of several figures that share out the rows.
pub(super) fn part(slug: &str, title: &str, index: usize, parts: usize) -> (String, String) {
    let number = index + 1;
    (
        if index == 0 { slug.into() } else { format!("{slug}-{number}") },
        if parts == 1 { title.into() } else { format!("{title} ({number} of {parts})") },
    )
}

/// In as few shares of at most `most` as there can be, of about one size.
pub(super) fn share_out<T>(items: &[T], most: usize) -> std::slice::Chunks<'_, T> {
    items.chunks(items.len().div_ceil(items.len().div_ceil(most).max(1)).max(1))
}
