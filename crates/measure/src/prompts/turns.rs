//! A conversation as an app has it: each of the user's turns comes when all before it is cached.

use anyhow::{Result, ensure};
use pocketbench_protocol::TokenId;

use super::chat::{Chat, MOST_CASES};

/// Each turn repeats all before it, so a file's text can grow many times over.
const MOST_BYTES: usize = 64 << 20;

/// The last turn of each conversation has its `expect`.
pub(super) fn of(chats: &[Chat]) -> Result<Vec<Chat>> {
    let (mut turns, mut bytes) = (Vec::new(), 0);
    for chat in chats {
        let whole = chat.whole();
        let ends = (1..).zip(&whole).filter(|(_, message)| message.role == "user");
        let ends = Vec::from_iter(ends.map(|(end, _): (usize, _)| end));
        ensure!(!ends.is_empty(), "{} has no message whose role is `user`: add one", chat.name);
        for (turn, &end) in (1..).zip(&ends) {
            let messages = whole[..end].to_vec();
            bytes += messages.iter().map(|message| message.content.len()).sum::<usize>();
            ensure!(
                turns.len() < MOST_CASES && bytes <= MOST_BYTES,
                "--chat makes over {MOST_CASES} turns, or {} MiB of text, of these: use fewer",
                MOST_BYTES >> 20
            );
            let (name, place) = (format!("{}-turn-{turn}", chat.name), chat.place.clone());
            let expect = chat.expect.clone().filter(|_| turn == ends.len());
            turns.push(Chat { place, expect, is_turn: true, ..Chat::new(name, messages) });
        }
    }
    Ok(turns)
}

/// What becomes of turns that have no answers between them, if there are any.
pub(super) fn unanswered(chats: &[Chat], by_turns: bool) -> Option<String> {
    let chat = chats.iter().find(|chat| chat.later.iter().any(|message| message.role == "user"))?;
    let outcome = match by_turns {
        true => {
            "each follows an empty answer, and less is cached than in an app: give `messages` with answers"
        }
        false => "only the first is a prompt: --chat measures them all",
    };
    Some(format!("{} has turns with no answers between them, so {outcome}", chat.place.as_ref()?))
}

/// The same conversation, but for how its last message starts. What their tokens share can be cached
/// before the user has typed, whatever the template makes of the earlier messages.
pub(super) fn with_another_ending(turn: &Chat) -> Chat {
    let mut other = turn.clone();
    if let Some(last) = other.messages.last_mut() {
        last.content = if last.content.trim_start().starts_with('7') { "A" } else { "7" }.into();
    }
    other
}

/// The prompt must go on after them.
pub(super) fn cached_tokens(ids: &[TokenId], other: &[TokenId]) -> usize {
    let shared = ids.iter().zip(other).take_while(|(own, other)| own == other).count();
    shared.min(ids.len().saturating_sub(1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prompts::file::parse;

    fn conversation(roles: &[&str]) -> Vec<Chat> {
        let messages = roles.iter().map(|role| serde_json::json!({ "role": role, "content": "a" }));
        let line = serde_json::json!({ "messages": Vec::from_iter(messages), "expect": "b" });
        parse(&line.to_string(), "jsonl").unwrap().chats
    }

    #[test]
    fn each_message_of_the_users_ends_a_turn_and_the_last_has_the_expectation() {
        let turns =
            of(&conversation(&["system", "user", "assistant", "user", "assistant"])).unwrap();
        let outline =
            turns.iter().map(|turn| (&*turn.name, turn.messages.len(), turn.expect.is_some()));
        assert_eq!(
            Vec::from_iter(outline),
            [("prompt-1-turn-1", 2, false), ("prompt-1-turn-2", 4, true)]
        );
        assert!(of(&conversation(&["system"])).unwrap_err().to_string().contains("no message"));
    }
}
