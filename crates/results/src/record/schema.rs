//! The result format, for programs in other languages.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

use crate::{Record, SCHEMA};

/// The JSON Schema of one line of a results file. Like [`Record::from_line`], it allows fields that
/// it doesn't know.
pub fn json_schema() -> Value {
    let settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(without_rust));
    let mut schema = settings.into_generator().into_root_schema_for::<Record>();
    let version = json!({ "const": SCHEMA, "description": "The version of the result format." });
    schema.insert("title".into(), "pocketbench record".into());
    schema.insert("type".into(), "object".into());
    schema.insert("properties".into(), json!({ "schema": version }));
    schema.insert("required".into(), json!(["schema", "type"]));
    schema.to_value()
}

/// Strict validators refuse a `format` such as `uint32`, and JSON's word for `None` is `null`.
fn without_rust(schema: &mut Schema) {
    if schema.remove("format").is_some_and(|format| format == "uint32") {
        schema.insert("maximum".into(), u32::MAX.into());
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace("`None`", "`null`");
    }
}
