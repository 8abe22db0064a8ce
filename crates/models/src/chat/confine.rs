//! Keeps a template, which is a stranger's program, within a stack and an output of known sizes.
//!
//! minijinja can't cap the memory or the time of one instruction, such as summing a list that is
//! repeated a trillion times. There is no deadline: a thread that was left running would slow the benchmark.

use std::io::{self, Write};
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use minijinja::{ErrorKind, Value};

use super::environment;

/// The longest published templates, which describe tools, take some 20 KB.
pub(super) const MAX_TEMPLATE_BYTES: usize = 256 << 10;

/// Over ten million tokens.
const MAX_PROMPT_BYTES: usize = 64 << 20;

/// minijinja limits most nesting, but recurses for each link in a chain of operators or brackets. A link
/// can be one byte, and takes up to 2.5 KB unoptimised. Only the part of a stack that is used takes memory.
const STACK_PER_BYTE: usize = 4 << 10;
const BASE_STACK: usize = 16 << 20;

pub(super) fn render(template: &str, variables: Value) -> Result<String> {
    ensure!(template.len() <= MAX_TEMPLATE_BYTES, "it is longer than {MAX_TEMPLATE_BYTES} bytes");
    let mut prompt = Prompt(Vec::new());
    thread::scope(|scope| {
        let worker = thread::Builder::new()
            .stack_size(BASE_STACK + STACK_PER_BYTE * template.len())
            .spawn_scoped(scope, || environment::render(template, variables, &mut prompt))
            .context("there is no memory to run it")?;
        worker.join().ok().context("it crashed")?.map_err(|error| explain(&error))
    })?;
    Ok(String::from_utf8(prompt.0)?)
}

fn explain(error: &minijinja::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::OutOfFuel => anyhow!("it doesn't finish"),
        ErrorKind::WriteFailure => anyhow!("it writes more than {MAX_PROMPT_BYTES} bytes"),
        _ => anyhow!(error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")),
    }
}

struct Prompt(Vec<u8>);

impl Write for Prompt {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_PROMPT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
