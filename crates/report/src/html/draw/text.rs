//! Text in a chart. SVG doesn't wrap, and the reader's font is unknown, so widths are estimated.

use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{FontDesc, FontFamily, FontStyle, TextStyle};
use pocketbench_results::visible;
use unicode_width::UnicodeWidthChar;

use super::palette;
use super::palette::Hue;

/// In characters. The tables have the whole of a longer name.
const LONGEST_NAME: usize = 44;
/// More than any honest label needs, so that a name of any length leaves a chart of sane height.
const MOST_LINES: usize = 10;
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

    /// A little over DejaVu Sans's. That is a tenth wider than the fonts that the style sheet asks
    /// for, and is what Linux falls back on without them.
    fn advance(self, c: char) -> f64 {
        let ems = match c {
            '\'' | 'i' | 'j' | 'l' => 0.29,
            ' ' | '.' | ',' | ':' | ';' | '·' | '/' => 0.34,
            '(' | ')' | '-' | 'f' | 'r' | 't' => 0.41,
            'c' | 's' | 'z' => 0.55,
            'm' | 'M' | 'W' | '%' | '@' | '…' => 1.0,
            'A'..='Z' | '&' => 0.79,
            'w' | '#' | '+' | '<' | '=' | '>' | '^' | '~' | '±' => 0.84,
            '!'..='~' => 0.64,
            _ if c.width() == Some(2) => 1.3,
            _ => 0.8,
        };
        let weight = if matches!(self.style, FontStyle::Bold) { 1.15 } else { 1.0 };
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
            last.push('…');
            while self.width(last) > width && last.chars().nth(1).is_some() {
                last.pop();
                last.pop();
                last.push('…');
            }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_is_wider_in_dejavu_sans_than_its_estimate() {
        // In pixels at a size of 12, from the font's own advances.
        for (text, plain, bold) in [
            ("Medians, with 95% intervals from rounds where the", 311, 352),
            ("Each point is the window of tokens that ends there.", 310, 351),
            ("smollm2-135m · q4_0 · 5 x 32-512 in, 96 out", 268, 297),
        ] {
            assert!(Face::QUIET.width(text) >= plain && Face::NUMBER.width(text) >= bold, "{text}");
        }
    }

    #[test]
    fn a_note_is_broken_to_fit_a_phone_and_so_is_the_ellipsis_of_an_endless_one() {
        let note = "Medians, with 95% intervals from rounds where the results give them.";
        let lines = ["Medians, with 95% intervals from rounds where", "the results give them."];
        assert_eq!(Face::QUIET.wrap(note, 320), lines);
        let lines = Face::QUIET.wrap(&"i".repeat(5000), 320);
        assert!(lines.iter().all(|line| Face::QUIET.width(line) <= 320));
        assert!(lines[MOST_LINES - 1].ends_with("ii…"));
    }
}
