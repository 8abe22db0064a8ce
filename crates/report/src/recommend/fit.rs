//! How a row stands against the limits.

use crate::page::figures::{figure, percent};

#[derive(Default)]
pub struct Fit {
    /// The greatest [factor](Miss::factor) of any limit on a speed or a time, met or not.
    pub tightest: Option<f64>,
    pub misses: Vec<Miss>,
    /// Limits that another run might put on the other side.
    pub borderline: Vec<String>,
    /// Limits that are met by a figure whose interval is too wide to rely on.
    pub unsure: Vec<String>,
    /// One for each limit whose figure was measured, met or not.
    pub margins: Vec<Margin>,
}

pub struct Miss {
    /// How many times too slow or too large. `None` where no number says how far off it is.
    pub factor: Option<f64>,
    pub text: String,
    /// In a few words, such as `memory 86% over`.
    pub(crate) gist: String,
    /// It is of a speed or a time, which another round may not repeat.
    pub is_timed: bool,
}

/// A figure beside its limit.
pub struct Margin {
    /// What the limit is on, such as `memory`.
    pub(crate) limit_on: &'static str,
    /// What was held to it, such as `working set`.
    pub(crate) name: String,
    pub(crate) value: f64,
    pub(crate) noise: Option<f64>,
    pub(crate) limit: f64,
    pub(crate) unit: &'static str,
    pub(crate) is_floor: bool,
    pub(crate) is_borderline: bool,
    /// Such as ` on a prompt of 512 tokens`, for the worst of several cases.
    pub(crate) prompt: String,
}

impl Fit {
    pub(super) fn add(&mut self, margin: Margin, is_timed: bool) {
        if !margin.is_met() {
            let Margin { value, limit, limit_on, .. } = margin;
            let factor = Some((value / limit).max(limit / value));
            let gist = format!("{limit_on} {}", margin.gist());
            self.misses.push(Miss { factor, text: margin.text(), gist, is_timed });
        }
        self.margins.push(margin);
    }

    /// Of the latest margin.
    pub(super) fn add_doubt(&mut self, text: String) {
        self.borderline.push(text);
        self.margins.last_mut().into_iter().for_each(|margin| margin.is_borderline = true);
    }

    /// Another run might give the other verdict. One clear miss rules that out.
    pub(crate) fn could_turn(&self) -> bool {
        let near = self.margins.iter().filter(|margin| margin.is_borderline && !margin.is_met());
        !self.borderline.is_empty() && near.count() == self.misses.len()
    }

    pub(crate) fn margin(&self, limit_on: &str) -> Option<&Margin> {
        self.margins.iter().find(|margin| margin.limit_on == limit_on)
    }

    /// Lower is nearer: the misses that have no size, and then the worst of the others.
    pub(super) fn distance(&self) -> (usize, f64) {
        let factors = || self.misses.iter().filter_map(|miss| miss.factor);
        (self.misses.len() - factors().count(), factors().fold(1.0, f64::max))
    }
}

impl Miss {
    pub(super) fn of_no_size(gist: &str, text: String) -> Self {
        Self { factor: None, text, gist: gist.into(), is_timed: false }
    }
}

impl Margin {
    pub fn is_met(&self) -> bool {
        if self.is_floor { self.value >= self.limit } else { self.value <= self.limit }
    }

    pub(crate) fn with_unit(&self, value: f64) -> String {
        format!("{} {}", figure(value), self.unit).trim_end().into()
    }

    /// As a share of the limit: `16% to spare`, `86% over` or `50% under`.
    pub(crate) fn gist(&self) -> String {
        let side = match (self.is_met(), self.is_floor) {
            (true, _) => "to spare",
            (false, true) => "under",
            (false, false) => "over",
        };
        format!("{}% {side}", percent(100.0 * (self.value / self.limit - 1.0).abs()))
    }

    pub fn text(&self) -> String {
        let figure = format!("{} of {}{}", self.name, self.with_unit(self.value), self.prompt);
        let (limit, by) = (self.with_unit(self.limit), self.gist());
        match self.is_met() {
            true => format!("{figure} meets the limit of {limit}, with {by}"),
            false => format!("{figure} is {by} the limit of {limit}"),
        }
    }
}
