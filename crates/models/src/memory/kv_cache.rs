//! The size of an f16 KV cache. A recurrent layer's state is left out: it doesn't grow with the context.

use std::collections::BTreeMap;

use crate::gguf::{Header, Metadata, Value};

const F16_BYTES: u64 = 2;

pub(super) fn bytes(header: &Header, context: u32) -> u64 {
    let metadata = &header.metadata;
    // The last layers may read an earlier one's cache, or run only to draft tokens.
    let caching = ["attention.shared_kv_layers", "nextn_predict_layers"]
        .into_iter()
        .filter_map(|name| of_layer(metadata, name, 0))
        .fold(of_layer(metadata, "block_count", 0).unwrap_or(0), u64::saturating_sub);
    super::sum(attention_layers(header).filter(|&layer| layer < caching).map(|layer| {
        let window = window(metadata, layer);
        let tokens = window.unwrap_or(u64::MAX).min(context.into());
        let elements = elements_per_token(metadata, layer, window.is_some()).unwrap_or(0);
        elements.saturating_mul(tokens).saturating_mul(F16_BYTES)
    }))
}

/// The layers that project keys. Tensors tell this for any architecture, and bound a false layer count.
fn attention_layers(header: &Header) -> impl Iterator<Item = u64> {
    let mut layers = BTreeMap::<u64, Vec<&str>>::new();
    for tensor in &header.tensors {
        let mut parts = tensor.spec.name.split('.');
        if let (Some("blk"), Some(Ok(layer)), Some(role)) =
            (parts.next(), parts.next().map(str::parse), parts.next())
        {
            layers.entry(layer).or_default().push(role);
        }
    }
    layers.into_iter().filter_map(|(layer, roles)| {
        // Linear attention has a fused projection too.
        let is_fused =
            roles.contains(&"attn_qkv") && !roles.iter().any(|role| role.starts_with("ssm_"));
        (is_fused || roles.contains(&"attn_k") || roles.contains(&"attn_kv_a_mqa")).then_some(layer)
    })
}

/// A key holds one value for all layers, or one for each. A list that is too short gives 0.
fn of_layer(metadata: &Metadata, name: &str, layer: u64) -> Option<u64> {
    let number = |value: &Value| match *value {
        Value::Bool(flag) => Some(flag.into()),
        _ => value.as_number(),
    };
    match metadata.of_architecture(name)? {
        Value::Array(_, items) => {
            let item = usize::try_from(layer).ok().and_then(|layer| items.get(layer));
            Some(item.and_then(number).unwrap_or(0))
        }
        value => number(value),
    }
}

/// How many tokens the layer looks back on, if not all.
fn window(metadata: &Metadata, layer: u64) -> Option<u64> {
    const PATTERN: &str = "attention.sliding_window_pattern";
    let slides = match metadata.of_architecture(PATTERN) {
        Some(Value::Array(..)) => of_layer(metadata, PATTERN, layer) != Some(0),
        // The last layer of each period sees everything.
        Some(period) => period
            .as_number()
            .is_none_or(|period| layer.checked_rem(period).is_none_or(|place| place + 1 < period)),
        // Engines know the pattern by architecture. That every layer slides is the low guess.
        None => true,
    };
    of_layer(metadata, "attention.sliding_window", layer).filter(|&tokens| slides && tokens > 0)
}

fn elements_per_token(metadata: &Metadata, layer: u64, slides: bool) -> Option<u64> {
    let number = |name: &str| of_layer(metadata, name, layer);
    let attention = |name: &str| {
        let own = if slides { number(&format!("attention.{name}_swa")) } else { None };
        own.or_else(|| number(&format!("attention.{name}")))
    };
    let heads = number("attention.head_count");
    let kv_heads = number("attention.head_count_kv").or(heads)?;
    if kv_heads == 0 || number("attention.recurrent_layers").is_some_and(|flag| flag > 0) {
        return None;
    }
    // Latent attention keeps one compressed vector and its rotary part, for keys and values alike.
    if let Some(rank @ 1..) = attention("kv_lora_rank") {
        return Some(rank.saturating_add(number("rope.dimension_count").unwrap_or(0)));
    }
    let length = |name| attention(name).or_else(|| number("embedding_length")?.checked_div(heads?));
    Some(length("key_length")?.saturating_add(length("value_length")?).saturating_mul(kv_heads))
}
