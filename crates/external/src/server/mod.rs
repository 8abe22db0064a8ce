//! A streaming server that speaks OpenAI's chat API, timed from its client.

mod address;
mod client;
mod opening;
mod stream;

use std::collections::{BTreeMap, BTreeSet};
use std::env;

pub use address::Address;
use address::KEY_VARIABLE;
use anyhow::{Result, ensure};
use client::{Client, Fault, Line};
use log::warn;
use opening::{Opening, TRIES, Tries};
use pocketbench_device::{Device, Forward, WorkLimits};
use pocketbench_models::Message;
use pocketbench_protocol::Failure;
use pocketbench_results::Reported;
use serde_json::{Value, json};
use stream::Stream;

use crate::filler;
use crate::filler::LEAST_WORDS;

/// In `--engine`, any server that speaks OpenAI's API.
pub const SERVER_ENGINE: &str = "openai";
/// In place of a backend, which a server doesn't tell.
pub const SERVER_BACKEND: &str = "server";

pub const CLOCK: &str = "timed at the client, so TTFT and prefill include the connection, \
    the template and tokenizing, and decode includes the server's sampler and streaming";

const USER: &str = "user";

/// Two lengths, in words, that show how a server's count grows with them.
const PROBES: [u32; 2] = [8, 40];
/// Two lengths, in words, that show how its time grows with them.
const TIMED_PROBES: [u32; 2] = [LEAST_WORDS, 100];
/// Enough of a server's complaint to act on.
const QUOTED_CHARS: usize = 300;
/// So much of a prompt is in no complaint by chance.
const QUOTATION_CHARS: usize = 16;
/// No tokenizer's tokens average this many characters, even if each came as a chunk.
const MOST_CHUNKS_A_TOKEN: u64 = 32;
/// Room for thousands of models, each with a description.
const MOST_LIST_BYTES: usize = 16 << 20;

#[derive(Clone, PartialEq)]
pub struct Server {
    pub address: Address,
    /// Empty for the one that it lists.
    pub models: Vec<String>,
    key: Option<String>,
    /// Of the model that is measured, by the role that a prompt begins with: a system message
    /// replaces the template's own.
    openings: BTreeMap<String, Opening>,
}

#[derive(Clone, serde::Serialize)]
pub enum Prompt {
    Sized(u32),
    Chat(Vec<Message>),
}

impl Prompt {
    fn first_role(&self) -> &str {
        match self {
            Self::Sized(_) => USER,
            Self::Chat(messages) => messages.first().map_or(USER, |first| &first.role),
        }
    }
}

pub struct ServerConnection<'a> {
    server: &'a Server,
    client: Client,
    /// The server refuses fields that OpenAI's API lacks.
    strict: bool,
    /// Its count for each of [`PROBES`].
    scale: Option<[u32; 2]>,
    /// That the last request began with.
    role: String,
    _forward: Option<Forward>,
}

impl Server {
    pub fn new(address: Address, models: Vec<String>) -> Result<Self> {
        let key = env::var(KEY_VARIABLE).ok().map(|key| key.trim().to_owned());
        let key = key.filter(|key| !key.is_empty());
        ensure!(
            key.iter().all(|key| key.chars().all(|c| c.is_ascii_graphic())),
            "{KEY_VARIABLE} has characters that no key has: set it again"
        );
        if key.is_some() && !address.secure && !address.is_local() {
            warn!("{KEY_VARIABLE} goes to the server unencrypted: use https");
        }
        Ok(Self { address, models, key, openings: BTreeMap::new() })
    }

    /// With the port as the device knows it, if the user has forwarded another one to that.
    pub fn on(&self, device: &Device) -> Result<Self> {
        let mut server = self.clone();
        if self.address.is_local() {
            server.address.port = device.port_behind(self.address.port)?;
        }
        Ok(server)
    }

    pub fn connect<'a>(
        &'a self,
        device: &Device,
        limits: &WorkLimits,
    ) -> Result<ServerConnection<'a>, Failure> {
        let forward = self.address.is_local().then(|| device.forward(self.address.port));
        let forward =
            forward.transpose().map_err(|error| Failure::failed(format!("{error:#}")))?.flatten();
        let through = forward.as_ref().map(|forward| self.address.through(forward.port()));
        let address = through.unwrap_or_else(|| self.address.clone());
        let client = Client::new(address, self.key.clone(), limits.clone());
        Ok(ServerConnection {
            server: self,
            client,
            strict: false,
            scale: None,
            role: String::new(),
            _forward: forward,
        })
    }

    /// A server may repeat what it was sent, and failures are printed and stored.
    fn failure(&self, mut message: String, sent: &[Message]) -> Failure {
        let key = self.key.as_deref().map(|key| (key, "<key>"));
        for (secret, mask) in key.into_iter().chain([(self.address.host(), "<host>")]) {
            message = message.replace(secret, mask);
        }
        let on_one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let said: Vec<_> = on_one_line(&message).chars().take(QUOTED_CHARS).collect();
        let sent = sent.iter().map(|message| (on_one_line(&message.content), "<prompt>"));
        let secrets: Vec<_> = sent.chain(key.map(|(key, mask)| (key.into(), mask))).collect();
        let quotation = said.windows(QUOTATION_CHARS).enumerate().find_map(|(start, chars)| {
            let part = String::from_iter(chars);
            secrets.iter().find(|(secret, _)| secret.contains(&part)).map(|(_, mask)| (start, mask))
        });
        Failure::failed(match quotation {
            Some((start, mask)) => String::from_iter(&said[..start]) + mask,
            None => String::from_iter(said),
        })
    }
}

impl ServerConnection<'_> {
    pub fn models(&mut self) -> Result<Vec<String>, Failure> {
        let mut text = String::new();
        let keep = &mut |_, line: &str| {
            text += line;
            if text.len() > MOST_LIST_BYTES {
                return Err("the server's list of models has no end: check --url".into());
            }
            Ok(Line::Other)
        };
        let asked = self.client.ask(("models", None), keep);
        asked.map_err(|fault| self.server.failure(fault.message, &[]))?;
        let list: Value = serde_json::from_str(&text).unwrap_or_default();
        let models = list["data"].as_array().into_iter().flatten();
        Ok(models.filter_map(|model| model["id"].as_str().map(Into::into)).collect())
    }

    /// The server's own count of a prompt's tokens.
    pub fn length(&mut self, model: &str, prompt: &Prompt) -> Result<u32, Failure> {
        let messages = self.messages(model, prompt, 0)?;
        self.count(model, &messages)
    }

    /// The server, with what it takes from its cache of these prompts, however new their words are.
    pub fn study(&mut self, model: &str, prompts: &[Prompt]) -> Result<Server, Failure> {
        let mut server = self.server.clone();
        for role in prompts.iter().map(Prompt::first_role).collect::<BTreeSet<_>>() {
            server.openings.insert(role.into(), self.opening(model, role)?);
        }
        Ok(server)
    }

    fn opening(&mut self, model: &str, role: &str) -> Result<Opening, Failure> {
        let ([few, many], sized) = (TIMED_PROBES, |words| invented(role, words));
        // The first loads the model, and fills the cache. Either other may begin like one before it.
        let whole = self.count(model, &sized(few))?;
        let mut told = || Ok::<_, Failure>(self.complete(model, &sized(few), 1)?.cached);
        // Some servers tell only a count that is above 0.
        if let Some(tokens) = [told()?, told()?].into_iter().flatten().min() {
            return Ok(Opening::told(tokens.min(whole)));
        }
        let [mut short, mut long, mut repeated] = <[Tries; 3]>::default();
        let mut last = Vec::new();
        for _ in 0..TRIES {
            last = sized(many);
            self.try_once(model, &sized(few), &mut short)?;
            self.try_once(model, &last, &mut long)?;
        }
        if long.is_as_quick_as(&short) {
            return Ok(Opening::default());
        }
        (0..TRIES).try_for_each(|_| self.try_once(model, &last, &mut repeated))?;
        Ok(Opening::timed([&short, &long, &repeated], few))
    }

    fn try_once(
        &mut self,
        model: &str,
        messages: &[Message],
        tries: &mut Tries,
    ) -> Result<(), Failure> {
        let stream = self.complete(model, messages, 1)?;
        tries.tokens = stream.prompt_tokens().map_err(Failure::failed)?;
        tries.waits.extend(stream.first_token());
        Ok(())
    }

    pub fn time(
        &mut self,
        model: &str,
        prompt: &Prompt,
        gen_tokens: u32,
    ) -> Result<Reported, Failure> {
        let role = prompt.first_role();
        let opening = self.server.openings.get(role).copied().unwrap_or_default();
        let messages = self.messages(model, prompt, opening.tokens)?;
        // A server may keep only its last prompt.
        if opening.tokens > 0 && self.role != role {
            self.count(model, &invented(role, LEAST_WORDS))?;
        }
        self.complete(model, &messages, gen_tokens)?.figures(opening).map_err(Failure::failed)
    }

    /// Each begins with new words, so that no more than the template's opening can be cached. It is
    /// longer by as many tokens as are `cached`, so that the server reads the whole length.
    fn messages(
        &mut self,
        model: &str,
        prompt: &Prompt,
        cached: u32,
    ) -> Result<Vec<Message>, Failure> {
        let sized = |words| invented(USER, words);
        let tokens = match prompt {
            Prompt::Sized(tokens) => tokens.saturating_add(cached),
            Prompt::Chat(messages) => {
                let opening = filler::words(LEAST_WORDS.saturating_add(cached)) + "\n";
                let mut messages = messages.clone();
                messages.iter_mut().take(1).for_each(|first| first.content.insert_str(0, &opening));
                return Ok(messages);
            }
        };
        let [few, many] = PROBES;
        let [short, long] = match self.scale {
            Some(scale) => scale,
            None => [self.count(model, &sized(few))?, self.count(model, &sized(many))?],
        };
        self.scale = Some([short, long]);
        let per_word = f64::from(long.saturating_sub(short)) / f64::from(many - few);
        // A server that pads its prompts gives both the same count.
        let words = match per_word {
            0.5.. => f64::from(few) + (f64::from(tokens) - f64::from(short)) / per_word,
            _ => f64::from(tokens.saturating_sub(many)),
        };
        Ok(sized(words.round() as u32))
    }

    fn count(&mut self, model: &str, messages: &[Message]) -> Result<u32, Failure> {
        self.complete(model, messages, 1)?.prompt_tokens().map_err(Failure::failed)
    }

    fn complete(
        &mut self,
        model: &str,
        messages: &[Message],
        tokens: u32,
    ) -> Result<Stream, Failure> {
        let mut body = json!({
            "model": model, "messages": messages, "max_tokens": tokens, "temperature": 0,
            "stream": true, "stream_options": { "include_usage": true },
        });
        if !self.strict {
            body["max_completion_tokens"] = tokens.into();
            body["ignore_eos"] = true.into();
            body["cache_prompt"] = false.into();
        }
        self.role = messages.first().map(|first| first.role.clone()).unwrap_or_default();
        let mut stream = Stream::default();
        let take = &mut |at, line: &str| {
            let before = stream.chunks;
            stream.take(at, line)?;
            if stream.chunks > MOST_CHUNKS_A_TOKEN * u64::from(tokens) {
                return Err(format!("the server ran on far past the {tokens} tokens asked for"));
            }
            Ok(match stream.chunks > before {
                _ if stream.done => Line::Last,
                true => Line::Progress,
                false => Line::Other,
            })
        };
        match self.client.ask(("chat/completions", Some(&body)), take) {
            Ok(()) => Ok(stream),
            Err(Fault { status: Some(400 | 422), .. }) if !self.strict => {
                self.strict = true;
                self.complete(model, messages, tokens)
            }
            Err(fault) => Err(self.server.failure(fault.message, messages)),
        }
    }
}

/// A prompt that begins with so many new words, from this role.
fn invented(role: &str, words: u32) -> Vec<Message> {
    let mut messages = vec![Message { role: role.into(), content: filler::request(words) }];
    messages
        .extend((role != USER).then(|| Message { role: USER.into(), content: "Begin.".into() }));
    messages
}
