/// A test as tools name it, such as `pp512+tg128 @ d64`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Label {
    pub prompt: u32,
    pub generated: u32,
    /// Tokens that were in the context before the clock started.
    pub depth: u32,
}

impl Label {
    pub(crate) fn parse(cell: &str) -> Option<Self> {
        let text = cell.to_lowercase().replace(char::is_whitespace, "");
        let text = text.replace("prompt=", "pp").replace("<br>decode=", "+tg");
        // In ik_llama.cpp's `tg64@pp512`, the prompt is not timed.
        let after_prompt = text.split_once("@pp").filter(|(test, _)| test.starts_with("tg"));
        let (test, depth) = after_prompt.or(text.split_once("@d")).unwrap_or((&text, "0"));
        let (prompt, generated) = match (test.strip_prefix("pp"), test.strip_prefix("tg")) {
            (Some(lengths), _) => lengths.split_once("+tg").unwrap_or((lengths, "0")),
            (None, generated) => ("0", generated?),
        };
        let (prompt, generated) = (prompt.parse().ok()?, generated.parse().ok()?);
        Some(Self { prompt, generated, depth: depth.parse().ok()? })
            .filter(|_| (prompt, generated) != (0, 0))
    }
}
