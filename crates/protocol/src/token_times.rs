//! The times of a sample's tokens are half of a results file. They are read apart from the rest of
//! their line, in half the time that a general parser takes.

use memchr::{memchr, memchr_iter, memchr2};

use crate::Nanos;

/// Any number of this many digits fits in 64 bits.
const MOST_DIGITS: usize = 19;

/// The line with its trace's list emptied, and that list. `None` unless the line is laid out as we
/// write it, which is no fault.
pub(crate) fn take_out(line: &str) -> Option<(String, Vec<Nanos>)> {
    let trace = value_of(line.strip_prefix('{')?, r#""trace":{"#)?;
    let list = value_of(trace, r#""token_ns":["#)?;
    let head = line.get(..line.len() - list.len())?;
    let (list, tail) = list.split_at_checked(memchr(b']', list.as_bytes())?)?;
    Some(([head, tail].concat(), numbers(list.as_bytes())?))
}

/// What follows `opening`, if that opens the first list or object among an object's `members`.
fn value_of<'a>(members: &'a str, opening: &str) -> Option<&'a str> {
    let (before, after) = members.split_at_checked(memchr2(b'{', b'[', members.as_bytes())? + 1)?;
    // Otherwise the key could be another object's, or the end of a longer one.
    let plain = memchr2(b'}', b'\\', before.as_bytes()).is_none();
    (plain && before.ends_with(opening)).then_some(after)
}

fn numbers(mut list: &[u8]) -> Option<Vec<Nanos>> {
    let mut times = Vec::with_capacity(1 + memchr_iter(b',', list).count());
    loop {
        let (mut value, mut digits) = (0_u64, 0);
        for digit in list.iter().map(|byte| byte.wrapping_sub(b'0')).take_while(|&it| it < 10) {
            value = value.wrapping_mul(10).wrapping_add(digit.into());
            digits += 1;
        }
        let (number, rest) = list.split_at_checked(digits)?;
        if digits > MOST_DIGITS || matches!(number, [] | [b'0', _, ..]) {
            return None;
        }
        times.push(Nanos(value));
        match rest {
            [] => return Some(times),
            [b',', more @ ..] => list = more,
            _ => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_traces_own_list_is_taken() {
        let (rest, times) = take_out(r#"{"a":1,"trace":{"b":2,"token_ns":[0,15]},"c":3}"#).unwrap();
        assert_eq!(rest, r#"{"a":1,"trace":{"b":2,"token_ns":[]},"c":3}"#);
        assert_eq!(times, [Nanos(0), Nanos(15)]);
        for line in [
            r#"{"old":{"trace":{"token_ns":[1]}},"trace":{"token_ns":[2]}}"#,
            r#"{"a\"trace":{"token_ns":[1]},"trace":{"token_ns":[2]}}"#,
            r#"{"trace":{"old":{"token_ns":[1]},"token_ns":[2]}}"#,
            r#"{"trace":{"a\"token_ns":[1],"token_ns":[2]}}"#,
            r#"{"trace":{"token_ns": [2]},"control":{"token_ns":[1]}}"#,
        ] {
            assert_eq!(take_out(line), None, "{line}");
        }
    }

    #[test]
    fn a_list_is_read_as_json_reads_it_or_not_at_all() {
        let parts = ["", "0", "7", "10", ",", " ", "-", ".", "e", "18446744073709551616"];
        let mut read = 0;
        for code in 0..parts.len().pow(5) {
            let part = |place| parts[code / parts.len().pow(place) % parts.len()];
            let list: String = (0..5).map(part).collect();
            if let Some(times) = numbers(list.as_bytes()) {
                assert_eq!(serde_json::from_str(&format!("[{list}]")).ok(), Some(times), "{list}");
                read += 1;
            }
        }
        assert!(read > 1000, "{read}");
    }
}
