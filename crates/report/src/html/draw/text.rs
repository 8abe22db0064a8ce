//! Text in a chart. SVG doesn't wrap, and the reader's font is unknown, so widths are estimated.

use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{FontDesc, FontFamily, FontStyle, TextStyle};
use unicode_width::UnicodeWidthChar;

use super::palette::{self, Hue};
use crate::visible::visible;

/// In characters. The tables have the whole of a longer name.
const LONGEST_NAME: usize = 44;
/// More than any honest label needs, so that a name of any length leaves a chart of sane height.
const MOST_LINES: usize = 8;
/// plotters divides a font's size by this when it writes SVG.
const PLOTTERS_SCALE: f64 = 1.24;

#[derive(Clone, Copy)]
pub(super) struct Face {
    size: i32,
    style: FontStyle,
    hue: Hue,
}

impl Face {
    pub(super) const TITLE: Self = Self { size: 16, ..Self::STRONG };
    pub(super) const STRONG: Self = Self { style: FontStyle::Bold, ..Self::PLAIN };
    pub(super) const PLAIN: Self = Self { size: 13, style: FontStyle::Normal, hue: palette::INK };
    pub(super) const QUIET: Self = Self { size: 12, hue: palette::QUIET, ..Self::PLAIN };
    pub(super) const MARK: Self =
        Self { size: 12, style: FontStyle::Italic, hue: palette::CAUTION };
    pub(super) const NUMBER: Self = Self { size: 12, ..Self::STRONG };

    pub(super) fn line_height(self) -> i32 {
        self.size + 4
    }

    pub(super) fn style(self) -> TextStyle<'static> {
        let size = f64::from(self.size) * PLOTTERS_SCALE;
        FontDesc::new(FontFamily::SansSerif, size, self.style).color(&self.hue.rgb())
    }

    pub(super) fn anchored(self, side: HPos) -> TextStyle<'static> {
        self.style().pos(Pos::new(side, VPos::Center))
    }

    pub(super) fn width(self, text: &str) -> i32 {
        text.chars().map(|c| self.advance(c)).sum::<f64>().ceil() as i32
    }

    /// A little over Helvetica's, which the style sheet asks for.
    fn advance(self, c: char) -> f64 {
        let ems = match c {
            ' ' | '.' | ',' | ':' | ';' | '\'' | '·' | 'i' | 'j' | 'l' | 'f' | 't' | '/' => 0.3,
            '(' | ')' | '-' | 'r' => 0.36,
            'm' | 'w' | 'M' | 'W' | '%' | '@' | '…' => 1.0,
            'A'..='Z' | '&' => 0.76,
            '±' | '!'..='~' => 0.58,
            _ if c.width() == Some(2) => 1.3,
            _ => 0.8,
        };
        let weight = if matches!(self.style, FontStyle::Bold) { 1.08 } else { 1.0 };
        ems * weight * f64::from(self.size)
    }

    /// Breaks between settings or words where it can. The lines are safe to put in XML.
    pub(super) fn wrap(self, text: &str, width: i32) -> Vec<String> {
        // XML has no way to write these two at all.
        let text = visible(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
        let mut rest = text.trim();
        let mut lines = Vec::new();
        while !rest.is_empty() && lines.len() < MOST_LINES {
            let mut used = 0.0;
            let overflow = rest.char_indices().find(|&(index, c)| {
                used += self.advance(c);
                index > 0 && used > f64::from(width)
            });
            let end = overflow.map_or(rest.len(), |(index, _)| {
                let (fits, _) = rest.split_at(index);
                let after = |gap: &str| fits.rfind(gap).map(|at| at + gap.len());
                after(" · ").or(after(" ")).unwrap_or(index)
            });
            let (line, after) = rest.split_at(end);
            lines.push(line.trim_end().to_owned());
            rest = after.trim_start();
        }
        if let Some(last) = lines.last_mut().filter(|_| !rest.is_empty()) {
            last.pop();
            last.push('…');
        }
        lines
    }
}

/// Keeps both ends, since long names often differ only at the last.
pub(crate) fn shorten(name: &str) -> String {
    let all: Vec<char> = name.chars().collect();
    if all.len() <= LONGEST_NAME {
        return name.into();
    }
    let half = LONGEST_NAME / 2;
    all.iter().take(half).chain(&['…']).chain(all.iter().skip(all.len() - half)).collect()
}
