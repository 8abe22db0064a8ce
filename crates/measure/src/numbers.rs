//! Whole numbers as options take them.

/// Beyond any model's context; it keeps a slip of the finger from exhausting memory.
const MOST_TOKENS: u32 = 1 << 20;

pub fn threads(text: &str) -> Result<u32, String> {
    count::<512>(text)
}

pub fn tokens(text: &str) -> Result<u32, String> {
    count::<MOST_TOKENS>(text)
}

pub fn tokens_or_none(text: &str) -> Result<u32, String> {
    up_to::<MOST_TOKENS>(text)
}

pub fn count<const MOST: u32>(text: &str) -> Result<u32, String> {
    whole_number(text, 1, MOST)
}

pub fn up_to<const MOST: u32>(text: &str) -> Result<u32, String> {
    whole_number(text, 0, MOST)
}

fn whole_number(text: &str, least: u32, most: u32) -> Result<u32, String> {
    if text.trim().len() == 3 && text.trim().starts_with('0') {
        return Err("a comma separates the values of a list: write 1,024 as 1024".into());
    }
    let number = text.trim().parse().ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| format!("give a whole number from {least} to {most}"))
}
