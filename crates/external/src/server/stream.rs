//! From the lines of a streamed answer, and when each came, to its figures.

use std::time::Duration;

use pocketbench_results::Reported;
use serde_json::Value;

use super::opening::Opening;

/// Chunks that are closer than this came together, whatever made them wait: no model makes 20,000
/// tokens a second.
const TOGETHER: Duration = Duration::from_micros(50);
/// No server of a real model keeps this up: a faster answer was held back, and then sent in pieces.
const MOST_TPS: f64 = 5000.0;
/// So many tokens can't have come at once because the answer was short.
const STREAMED_TOKENS: u32 = 8;
/// Below this many tokens to an arrival, the server is taken to send them singly.
const ONE_BY_ONE: f64 = 1.5;
/// Of an event that is not yet whole, which is parsed again with each line. Servers use one line.
const MOST_EVENT_LINES: usize = 256;
const MOST_EVENT_BYTES: usize = 1 << 20;

const CUT: &str = "the stream was cut before its end: see the server's log";
const NOT_JSON: &str = "the server sent an event that is not JSON";

#[derive(Default)]
pub(super) struct Stream {
    /// When the event that is being read began, its data, and how many lines that took.
    event: Option<(Duration, String, usize)>,
    /// When text came, and how many bytes.
    arrivals: Vec<(Duration, usize)>,
    /// When each delta came that was before any text.
    blanks: Vec<Duration>,
    latest: Duration,
    finished: Option<Duration>,
    usage: Option<(u32, u32)>,
    /// `None` if the server doesn't say.
    pub(super) cached: Option<u32>,
    thought: bool,
    showed_thought: bool,
    pub(super) chunks: u64,
    pub(super) done: bool,
}

impl Stream {
    /// `at` counts from the request.
    pub(super) fn take(&mut self, at: Duration, line: &str) -> Result<(), String> {
        let line = line.trim_start_matches('\u{feff}').trim_end();
        // Older llama.cpp sends an error under a field of its own.
        if let Some(error) = line.strip_prefix("error:") {
            return Err(format!("the server gave up: {}", explain(error)));
        }
        let Some(data) = line.strip_prefix("data:") else {
            return match self.event.take_if(|_| line.is_empty()) {
                Some(_) => Err(NOT_JSON.into()),
                None => Ok(()),
            };
        };
        let (began, mut text, lines) = self.event.take().unwrap_or((at, String::new(), 0));
        text += data;
        self.done = text.trim() == "[DONE]";
        match serde_json::from_str(&text) {
            Ok(chunk) => return self.chunk(began, &chunk),
            Err(_) if lines >= MOST_EVENT_LINES || text.len() > MOST_EVENT_BYTES => {
                return Err(NOT_JSON.into());
            }
            Err(_) => self.event = Some((began, text, lines + 1)),
        }
        Ok(())
    }

    fn chunk(&mut self, at: Duration, chunk: &Value) -> Result<(), String> {
        if !chunk["error"].is_null() {
            return Err(format!("the server gave up: {}", explain(&chunk.to_string())));
        }
        let choice = &chunk["choices"][0];
        let texts = ["content", "reasoning_content", "reasoning"].map(|key| &choice["delta"][key]);
        let [content, thought @ ..] = texts.map(|text| text.as_str().unwrap_or_default());
        let bytes = content.len() + thought.concat().len();
        self.showed_thought |= bytes > content.len() || content.contains("<think>");
        if bytes > 0 {
            match self.arrivals.last_mut() {
                Some((_, held)) if at.saturating_sub(self.latest) < TOGETHER => *held += bytes,
                _ => self.arrivals.push((at, bytes)),
            }
            (self.latest, self.chunks) = (at, self.chunks + 1);
        }
        if choice["finish_reason"].as_str().is_some_and(|reason| !reason.is_empty()) {
            self.finished.get_or_insert(at);
        } else if self.chunks == 0 && choice["delta"].is_object() {
            self.blanks.push(at);
        }
        let count = |value: &Value| u32::try_from(value.as_u64()?).ok();
        let usage = &chunk["usage"];
        self.thought |= count(&usage["completion_tokens_details"]["reasoning_tokens"]) > Some(0);
        let counts = count(&usage["prompt_tokens"]).zip(count(&usage["completion_tokens"]));
        self.usage = counts.filter(|(prompt, _)| *prompt > 0).or(self.usage);
        let cached =
            [&usage["prompt_tokens_details"]["cached_tokens"], &chunk["timings"]["cache_n"]];
        self.cached = cached.into_iter().filter_map(count).chain(self.cached).max();
        Ok(())
    }

    /// With those that came from a cache.
    pub(super) fn prompt_tokens(&self) -> Result<u32, String> {
        self.counts().map(|(prompt, _)| prompt)
    }

    /// Of an answer of one token, which may have no text.
    pub(super) fn first_token(&self) -> Option<Duration> {
        self.arrivals.first().map(|&(at, _)| at).or(self.finished)
    }

    /// `opening` stands in if the server doesn't say what was cached.
    pub(super) fn figures(&self, opening: Opening) -> Result<Reported, String> {
        let (prompt, generated) = self.counts()?;
        // Deltas with no text, after the one that opens the answer, are tokens if the count lacks some.
        let unseen = u64::from(generated).saturating_sub(self.chunks) as usize;
        let blanks = self.blanks.iter().skip(1).rev().take(unseen).rev().map(|&at| (at, 1));
        let arrivals: Vec<_> = blanks.chain(self.arrivals.iter().copied()).collect();
        let &(first, _) = arrivals.first().ok_or("the answer had no text")?;
        let streamed = self.latest.saturating_sub(first).as_secs_f64();
        if generated >= STREAMED_TOKENS && f64::from(generated) > MOST_TPS * streamed {
            return Err(format!(
                "all {generated} tokens came at once, so none can be timed: turn off buffering in \
                 the server or its proxy"
            ));
        }
        if self.thought && !self.showed_thought {
            return Err(
                "the model reasoned out of sight before its first text, so its tokens can't \
                        be timed: have the server stream its reasoning, or turn that off"
                    .into(),
            );
        }
        // A token with no text, such as the one that ends an answer, shows only in the last chunk.
        let last = self.finished.filter(|_| unseen > 0).unwrap_or_default().max(self.latest);
        let decode = steps(&arrivals, last, generated) / last.saturating_sub(first).as_secs_f64();
        let opening = self.cached.map_or(opening, Opening::told);
        let read = prompt.saturating_sub(opening.tokens);
        let cache_unknown = !opening.is_known_for(read);
        let rate = |rate: f64| (rate.is_finite() && rate > 0.0).then_some(rate);
        Ok(Reported {
            prompt_tokens: Some(read),
            gen_tokens: Some(generated),
            prefill_tps: rate(f64::from(read) / first.as_secs_f64()).filter(|_| !cache_unknown),
            cache_unknown,
            decode_tps: rate(decode).filter(|_| arrivals.len() > 1),
            ttft_ms: Some(first.as_secs_f64() * 1e3),
            ..Reported::default()
        })
    }

    fn counts(&self) -> Result<(u32, u32), String> {
        match self.usage {
            // Some servers count as they go, so only an end shows that the count is whole.
            _ if !self.done && self.finished.is_none() => Err(CUT.into()),
            Some(counts) => Ok(counts),
            None if !self.done => Err(CUT.into()),
            None => Err("the server sent no `usage`, and chunks are not tokens: use one that \
                         obeys stream_options.include_usage"
                .into()),
        }
    }
}

/// How many of the `generated` tokens were made between the first arrival and the `last` moment.
fn steps(arrivals: &[(Duration, usize)], last: Duration, generated: u32) -> f64 {
    let (tokens, bytes) =
        (f64::from(generated), arrivals.iter().map(|arrival| arrival.1).sum::<usize>());
    if tokens / arrivals.len() as f64 >= ONE_BY_ONE {
        let in_first =
            arrivals.first().map_or(0.0, |arrival| tokens * arrival.1 as f64 / bytes as f64);
        return tokens - in_first.round().max(1.0);
    }
    // A token that wasn't sent left a double gap, unless it came before the first that was.
    let times: Vec<_> = arrivals.iter().map(|arrival| arrival.0).chain([last]).collect();
    let gaps = times.windows(2).map(|pair| pair[1].saturating_sub(pair[0]).as_secs_f64());
    let mut sorted: Vec<_> = gaps.clone().filter(|gap| *gap > 0.0).collect();
    sorted.sort_by(f64::total_cmp);
    // One of the gaps, and not the mean of two, which could be a token and a half.
    let usual = sorted.get(sorted.len() / 2).copied().unwrap_or(1.0);
    let shown: f64 = gaps.map(|gap| (gap / usual).round()).sum();
    shown.max(arrivals.len() as f64 - 1.0).min(tokens - 1.0)
}

/// The message of an error's body. The rest is left out, as it may repeat the prompt.
pub(super) fn explain(body: &str) -> String {
    let Ok(body) = serde_json::from_str::<Value>(body) else { return body.trim().into() };
    let places = [&body["error"]["message"], &body["error"], &body["message"], &body["detail"]];
    places.into_iter().find_map(Value::as_str).unwrap_or("no message").into()
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::{seeded, text_like};
    use proptest::prelude::*;
    use serde_json::json;

    use super::super::opening::Tries;
    use super::*;

    /// 24 tokens, one every 10 ms after 200, sent `each` at a time.
    fn answer(each: u64, cached: u32) -> Vec<(u64, String)> {
        let data = |value: Value| format!("data: {value}\r\n");
        let text = json!({ "choices": [{ "delta": { "content": "abc ".repeat(each as usize) } }] });
        let mut lines =
            vec![(5, data(json!({ "choices": [{ "delta": { "role": "assistant" } }] })))];
        lines.push((6, ": still here".into()));
        lines.extend((1..=24 / each).map(|n| (190 + 10 * n * each, data(text.clone()))));
        let details = json!({ "cached_tokens": cached });
        let usage = json!({ "prompt_tokens": 100, "completion_tokens": 24, "prompt_tokens_details": details });
        lines.extend([
            (430, data(json!({ "choices": [{ "delta": {}, "finish_reason": "length" }] }))),
            (900, data(json!({ "choices": [], "usage": usage }))),
            (901, "data: [DONE]".into()),
        ]);
        lines
    }

    fn figures(lines: &[(u64, String)]) -> Result<Reported, String> {
        let mut stream = Stream::default();
        for (ms, line) in lines {
            stream.take(Duration::from_millis(*ms), line)?;
        }
        stream.figures(Opening::default())
    }

    #[test]
    fn the_rate_is_of_tokens_however_many_a_chunk_holds() {
        for each in [1, 2, 3, 8] {
            let decode = figures(&answer(each, 0)).unwrap().decode_tps.unwrap();
            assert!((decode - 100.0).abs() < 1e-9, "{each}: {decode}");
        }
        assert!(figures(&answer(24, 0)).unwrap_err().contains("at once"));
    }

    #[test]
    fn an_answer_that_was_held_back_or_partly_hidden_gives_no_figures() {
        let held = answer(1, 0).into_iter().map(|(ms, line)| (500 + ms / 200, line));
        assert!(figures(&held.collect::<Vec<_>>()).unwrap_err().contains("at once"));

        let mut hidden = answer(1, 0);
        let usage = json!({ "usage": { "completion_tokens_details": { "reasoning_tokens": 9 } } });
        hidden.insert(0, (0, format!("data: {usage}")));
        assert!(figures(&hidden).unwrap_err().contains("out of sight"));
        hidden[3].1 = hidden[3].1.replace("content", "reasoning");
        assert_eq!(figures(&hidden), figures(&answer(1, 0)));
    }

    #[test]
    fn tokens_that_are_counted_and_not_sent_leave_the_rate_true() {
        let (mut swallowed, mut merged, mut blank) = (answer(1, 0), answer(1, 0), answer(1, 0));
        swallowed.drain(2..5);
        merged.drain(9..11);
        blank[2..14].iter_mut().for_each(|line| line.1 = line.1.replace("abc ", ""));
        for lines in [&swallowed, &merged, &blank] {
            let decode = figures(lines).unwrap().decode_tps.unwrap();
            assert!((decode - 100.0).abs() < 1e-9, "{decode}");
        }
        assert_eq!(figures(&blank).unwrap().ttft_ms, Some(200.0));
    }

    #[test]
    fn prefill_leaves_out_what_was_cached() {
        let found = figures(&answer(1, 40)).unwrap();
        assert_eq!(
            (found.prompt_tokens, found.prefill_tps, found.ttft_ms),
            (Some(60), Some(300.0), Some(200.0))
        );
    }

    #[test]
    fn an_opening_that_was_timed_stands_in_only_for_a_count_that_is_not_told() {
        let prefill = |field: &str, opening| {
            let mut stream = Stream::default();
            for (ms, line) in answer(1, 40) {
                let line = line.replace("cached_tokens", field);
                stream.take(Duration::from_millis(ms), &line).unwrap();
            }
            stream.figures(opening).map(|found| (found.prefill_tps, found.cache_unknown)).unwrap()
        };
        assert_eq!(prefill("cached_tokens", Opening::told(20)), (Some(300.0), false));
        assert_eq!(prefill("other", Opening::told(20)), (Some(400.0), false));
        let once = |tokens| Tries { tokens, waits: vec![Duration::from_millis(tokens.into())] };
        let doubtful = Opening::timed([&once(40), &once(140), &once(1)], 4);
        assert_eq!(prefill("other", doubtful), (None, true));
    }

    #[test]
    fn a_prompt_that_was_wholly_cached_has_no_prefill_rate() {
        assert_eq!(figures(&answer(1, 100)).unwrap().prefill_tps, None);
    }

    #[test]
    fn text_that_follows_the_finish_is_timed_too() {
        let mut lines = answer(2, 0);
        let finish = lines.remove(14).1;
        lines.insert(8, (310, finish));
        let decode = figures(&lines).unwrap().decode_tps.unwrap();
        assert!((decode - 100.0).abs() < 1e-9, "{decode}");
    }

    #[test]
    fn an_event_may_take_several_lines_but_not_go_on_for_ever() {
        let mut lines = answer(1, 0);
        let rest = lines[2].1.split_off("data: {".len());
        lines.insert(3, (201, format!("data: {rest}")));
        assert_eq!(figures(&lines), figures(&answer(1, 0)));

        let long = format!("data: \"{}", "a".repeat(MOST_EVENT_BYTES));
        for endless in [vec![(0, "data:".into()); MOST_EVENT_LINES + 1], vec![(0, long)]] {
            assert_eq!(figures(&endless).unwrap_err(), NOT_JSON);
        }
    }

    #[test]
    fn no_stream_that_is_cut_before_its_count_gives_figures() {
        let whole = answer(1, 0);
        for kept in 0..whole.len() - 1 {
            assert_eq!(figures(&whole[..kept]).unwrap_err(), CUT);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_stray_line_is_an_error_or_changes_nothing(at in 0..27_usize, line in "(data:)?.{0,9}") {
            let mut lines = answer(1, 0);
            lines.splice(at..at, [(0, line), (0, String::new())]);
            let found = figures(&lines);
            prop_assert!(found.is_err() || found == figures(&answer(1, 0)));
        }

        #[test]
        fn a_damaged_chunk_at_any_time_gives_no_figure_that_is_not_positive(
            line in text_like(&[
                r#"data: {"usage": {"prompt_tokens": 9, "completion_tokens": 24}}"#,
                r#"data: {"timings": {"cache_n": 5}, "choices": [{"delta": {"content": "a"}}]}"#,
                r#"data: {"choices": [{"delta": {}, "finish_reason": "stop"}], "id": 1}"#,
            ]),
            at in 0..29_usize,
            ms in 0..1000_u64,
        ) {
            let mut lines = answer(1, 0);
            lines.insert(at, (ms, line));
            let Reported { prefill_tps, decode_tps, .. } = figures(&lines).unwrap_or_default();
            let mut rates = prefill_tps.into_iter().chain(decode_tps);
            prop_assert!(rates.all(|rate| rate.is_finite() && rate > 0.0));
        }
    }
}
