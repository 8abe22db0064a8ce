//! Jinja as transformers sets it up for chat templates.

use std::io;

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Environment, Error, ErrorKind, State, Value};
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};

pub(super) fn new() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_unknown_method_callback(python_method);
    environment.set_formatter(|output, _, value| {
        Ok(match value.kind() {
            ValueKind::None => output.write_str("None"),
            ValueKind::Bool => output.write_str(if value.is_true() { "True" } else { "False" }),
            _ => write!(output, "{value}"),
        }?)
    });
    // Python can't iterate over None, and templates test `tools` this way.
    environment.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
    environment.add_filter("tojson", to_json);
    environment.add_function("strftime_now", fixed_date);
    environment.add_function("raise_exception", |message: String| -> Result<Value, Error> {
        Err(Error::new(ErrorKind::InvalidOperation, message))
    });
    environment
}

/// The template, as minijinja must be given it.
pub(super) fn adapted(template: &str) -> String {
    // Jinja reads every line ending in a template as a newline.
    without_generation_tags(&template.replace("\r\n", "\n"))
}

fn python_method(
    state: &State,
    value: &Value,
    method: &str,
    arguments: &[Value],
) -> Result<Value, Error> {
    match (value.as_str(), method, arguments) {
        // minijinja's own never returns from this.
        (Some(text), "count", [part]) if part.as_str() == Some("") => {
            Ok((text.chars().count() + 1).into())
        }
        _ => minijinja_contrib::pycompat::unknown_method_callback(state, value, method, arguments),
    }
}

/// `{% generation %}` marks text for training and renders as its contents. An `if` in its place keeps
/// the tags' effect on whitespace.
fn without_generation_tags(template: &str) -> String {
    let pieces = template.split("{%").enumerate().map(|(index, piece)| {
        let tag = piece.split_once("%}").map(|(tag, _)| tag.trim_matches(['-', '+']).trim());
        match tag {
            Some(tag @ "generation") if index > 0 => piece.replacen(tag, "if true", 1),
            Some(tag @ "endgeneration") if index > 0 => piece.replacen(tag, "endif", 1),
            _ => piece.to_owned(),
        }
    });
    pieces.collect::<Vec<_>>().join("{%")
}

/// Always noon on 26 July 2024, the date in Llama 3's templates: with the real one, a prompt's token
/// count would change from day to day.
fn fixed_date(format: &str) -> String {
    let mut text = String::new();
    let mut characters = format.chars();
    while let Some(character) = characters.next() {
        if character != '%' {
            text.push(character);
            continue;
        }
        let unpadded = characters.as_str().starts_with('-');
        let directive = characters.nth(usize::from(unpadded));
        text.push_str(match directive {
            Some('Y') => "2024",
            Some('y') => "24",
            Some('m') if unpadded => "7",
            Some('m') => "07",
            Some('B') => "July",
            Some('b') => "Jul",
            Some('d' | 'e') => "26",
            Some('A') => "Friday",
            Some('a') => "Fri",
            Some('F') => "2024-07-26",
            Some('H' | 'I') => "12",
            Some('M' | 'S') => "00",
            Some('T') => "12:00:00",
            Some('p') => "PM",
            Some('%') => "%",
            _ => "",
        });
    }
    text
}

/// Python's `json.dumps`. Jinja's own filter escapes HTML and spaces its output differently.
fn to_json(value: &Value, options: Kwargs) -> Result<String, Error> {
    fn dump(value: &Value, formatter: impl Formatter) -> Result<String, Error> {
        let mut bytes = Vec::new();
        value
            .serialize(&mut Serializer::with_formatter(&mut bytes, formatter))
            .map_err(|error| Error::new(ErrorKind::BadSerialization, error.to_string()))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
    match options.get::<Option<usize>>("indent")? {
        Some(indent) => dump(value, PrettyFormatter::with_indent(&vec![b' '; indent])),
        None => dump(value, Spaced),
    }
}

/// One line, with a space after each comma and colon.
struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: io::Write + ?Sized>(
        &mut self,
        output: &mut W,
        first: bool,
    ) -> io::Result<()> {
        if first { Ok(()) } else { output.write_all(b", ") }
    }

    fn begin_object_key<W: io::Write + ?Sized>(
        &mut self,
        output: &mut W,
        first: bool,
    ) -> io::Result<()> {
        self.begin_array_value(output, first)
    }

    fn begin_object_value<W: io::Write + ?Sized>(&mut self, output: &mut W) -> io::Result<()> {
        output.write_all(b": ")
    }
}
