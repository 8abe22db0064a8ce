//! Prompts for engines that take only text, and whose tokenizer we don't have.

/// Each is one token after a space in any vocabulary for English, so any order has the same length.
const WORDS: &str = "time year people way day man thing life world school state family group country \
    hand part place case week company system work night point home water room mother money story book \
    job word side head house friend father power game line car city name team idea body face door road";

const REQUEST: &str = "\nWrite a very long story.";
/// Of the request, in tokens.
const REQUEST_TOKENS: u32 = 7;
/// With this many, two prompts begin alike once in millions.
pub(crate) const LEAST_WORDS: u32 = 4;

/// In a new order each time, which no prompt cache has seen.
pub(crate) fn words(count: u32) -> String {
    let all: Vec<_> = WORDS.split_whitespace().collect();
    let words = (0..count.max(LEAST_WORDS)).filter_map(|_| fastrand::choice(&all).copied());
    words.collect::<Vec<_>>().join(" ")
}

/// It asks for a long answer, as not every engine can be made to go on past its end.
pub(crate) fn request(count: u32) -> String {
    words(count) + REQUEST
}

/// About `tokens` long, with no template.
pub fn filler(tokens: u32) -> String {
    request(tokens.saturating_sub(REQUEST_TOKENS))
}
