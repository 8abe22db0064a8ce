//! HTTP to a server, with each line of an answer stamped as it arrives.

use std::io::{BufRead, BufReader, Read};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use pocketbench_device::WorkLimits;
use serde_json::Value;
use ureq::http::{Method, Request};
use ureq::{Agent, Proxy};

use super::Address;
use super::address::KEY_VARIABLE;
use super::stream::explain;

/// Often enough for Ctrl-C to feel instant.
const TICK: Duration = Duration::from_millis(100);
/// Room for the chunks of a million tokens.
const MOST_BYTES: u64 = 512 << 20;
const MOST_LINE_BYTES: u64 = 4 << 20;
/// Read and not yet parsed. No answer that can be timed gets so far ahead, so none is held up.
const MOST_WAITING_LINES: usize = 1 << 14;

pub(super) struct Client {
    agent: Agent,
    address: Address,
    key: Option<String>,
    limits: WorkLimits,
}

pub(super) struct Fault {
    /// The HTTP status, if that was the fault.
    pub(super) status: Option<u16>,
    pub(super) message: String,
}

/// What a line of the answer was.
pub(super) enum Line {
    Progress,
    /// It doesn't put off the timeout.
    Other,
    Last,
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self { status: None, message }
    }
}

impl Client {
    pub(super) fn new(address: Address, key: Option<String>, limits: WorkLimits) -> Self {
        let config = Agent::config_builder()
            .tls_config(pocketbench_models::tls_config())
            .proxy(Proxy::try_from_env().filter(|_| !address.is_local()))
            .http_status_as_error(false)
            // The key is for this address alone.
            .max_redirects(0)
            // A server may close an idle connection just as it is used again.
            .max_idle_connections(0)
            // Hangs up just after a stall is noticed, so that the server stops its work.
            .timeout_per_read(Some(limits.timeout.saturating_add(5 * TICK)));
        Self { agent: config.build().new_agent(), address, key, limits }
    }

    /// Posts `body`, or gets if there is none. `take` has each line, and its time since the request.
    pub(super) fn ask(
        &self,
        (endpoint, body): (&str, Option<&Value>),
        take: &mut dyn FnMut(Duration, &str) -> Result<Line, String>,
    ) -> Result<(), Fault> {
        let mut request = Request::builder()
            .method(if body.is_some() { Method::POST } else { Method::GET })
            .uri(self.address.of(endpoint))
            .header("content-type", "application/json");
        if let Some(key) = &self.key {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        let request = request.body(body.map(Value::to_string).unwrap_or_default());
        let request = request.map_err(|error| format!("cannot make the request: {error}"))?;
        let (agent, (sender, lines)) = (self.agent.clone(), mpsc::sync_channel(MOST_WAITING_LINES));
        thread::spawn(move || {
            relay(&agent, request, &sender).map_err(|fault| drop(sender.send(Err(fault))))
        });

        let mut progressed = Instant::now();
        loop {
            match lines.recv_timeout(TICK) {
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                Err(RecvTimeoutError::Timeout) => {}
                Ok(line) => match line.and_then(|(at, line)| Ok(take(at, &line)?))? {
                    Line::Progress => progressed = Instant::now(),
                    Line::Other => {}
                    Line::Last => return Ok(()),
                },
            }
            self.limits.check().map_err(|stop| stop.to_string())?;
            if progressed.elapsed() >= self.limits.timeout {
                let seconds = self.limits.timeout.as_secs();
                return Err(format!("the server stalled: no token for {seconds} s").into());
            }
        }
    }
}

/// On a thread that does nothing else, so that parsing one line can't delay the next one's time.
fn relay(
    agent: &Agent,
    request: Request<String>,
    lines: &SyncSender<Result<(Duration, String), Fault>>,
) -> Result<(), Fault> {
    let (streams, sent) = (request.method() == Method::POST, Instant::now());
    let has_key = request.headers().contains_key("authorization");
    let response = if streams { agent.run(request) } else { agent.run(request.map(drop)) };
    let response = response.map_err(|error| {
        format!("cannot reach the server ({error}): check that it is running, and --url")
    })?;
    let (status, kind) = (response.status(), response.body().mime_type().map(String::from));
    let mut body = BufReader::new(response.into_body().into_reader().take(MOST_BYTES));
    if !status.is_success() {
        let mut text = Vec::new();
        let _ = body.take(MOST_LINE_BYTES).read_to_end(&mut text);
        let remedy = match status.as_u16() {
            401 | 403 if has_key => format!(": check {KEY_VARIABLE}"),
            401 | 403 => format!(": put its key in {KEY_VARIABLE}, as no other is ever sent"),
            300..=399 | 404 | 405 => ": check --url, and the model's name".into(),
            _ => String::new(),
        };
        let said = explain(&String::from_utf8_lossy(&text));
        let message = format!("the server answered {status}{remedy}; it said: {said}");
        return Err(Fault { status: Some(status.as_u16()), message });
    }
    if streams && kind.is_some_and(|kind| ["application/json", "text/html"].contains(&&*kind)) {
        return Err(String::from("the server doesn't stream its answers: check --url").into());
    }
    loop {
        let mut line = Vec::new();
        let read = body.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut line);
        let at = sent.elapsed();
        let read = read.map_err(|error| format!("the stream was cut before its end: {error}"))?;
        if read == 0 || lines.send(Ok((at, String::from_utf8_lossy(&line).into()))).is_err() {
            return Ok(());
        }
    }
}
