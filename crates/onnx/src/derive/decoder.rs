//! The decoder's graph, with onnxruntime-genai's inputs, outputs and fused operators.

use std::collections::BTreeSet;

use anyhow::Result;
use pocketbench_models::shape::Architecture;

use super::builder::Builder;
use super::hyper::{EMBEDDING, Hyper};
use super::rope;
use super::rope::Rope;
use super::source::{Rows, Source, unsupported};
use super::weights::Layout;
use crate::proto::{Attribute, Model, Tensor, ValueInfo, element};

const BATCH: &str = "batch_size";
const TOTAL: &str = "total_sequence_length";

/// GroupQueryAttention's last inputs, which all layers share.
const POSITION_INPUTS: [&str; 4] = ["last_index", "total_length", "cos_cache", "sin_cache"];

struct Decoder<'a> {
    source: &'a Source,
    hyper: &'a Hyper,
    rope: &'a Rope,
    builder: Builder,
}

/// A matrix, and the bias that is added to its product.
struct Linear {
    weight: Rows,
    bias: Option<Rows>,
}

pub(super) fn build(source: &Source, hyper: &Hyper, rope: &Rope) -> Result<(Model, Layout)> {
    let mut decoder = Decoder { source, hyper, rope, builder: Builder::default() };
    decoder.inputs();
    decoder.layers()?;
    let (model, layout) = decoder.builder.finish();
    // A tensor that was left out would be a model that runs, and gives other answers.
    let used: BTreeSet<&str> = layout.tensors().chain(rope::TENSORS).collect();
    if let Some(name) = source.names().find(|name| !used.contains(name)) {
        return Err(unsupported(format!("an unknown tensor ({name})")));
    }
    Ok((model, layout))
}

impl Decoder<'_> {
    fn inputs(&mut self) {
        let builder = &mut self.builder;
        for (name, length) in [("input_ids", "sequence_length"), ("attention_mask", TOTAL)] {
            let dims = vec![BATCH.into(), length.into()];
            builder.graph.input.push(ValueInfo::new(name, element::I64, dims));
        }
        let [last_index, total_length, cos, sin] = POSITION_INPUTS;
        let to_i32 = [Attribute::int("to", element::I32)];
        let (axis, one) =
            (builder.integers("axis", &[1], &[1]), builder.integers("one", &[], &[1]));
        let flat = [Attribute::int("keepdims", 0)];
        let sum = builder.op("mask.sum", "ReduceSum", &["attention_mask", &axis], &flat);
        let last = builder.op("mask.last", "Sub", &[&sum, &one], &[]);
        builder.op(last_index, "Cast", &[&last], &to_i32);
        let shape = builder.op("mask.shape", "Shape", &["attention_mask"], &[]);
        let length = builder.op("mask.length", "Gather", &[&shape, &one], &[]);
        builder.op(total_length, "Cast", &[&length], &to_i32);

        let dims = [self.rope.positions, self.hyper.rotated / 2].map(i64::from);
        builder.constant(Tensor::inline(cos, element::F32, &dims, self.rope.table(f32::cos)));
        builder.constant(Tensor::inline(sin, element::F32, &dims, self.rope.table(f32::sin)));
    }

    fn layers(&mut self) -> Result<()> {
        let &Hyper { layers, width, heads, head_size, vocabulary, .. } = self.hyper;
        let dims = vec![BATCH.into(), 1.into(), vocabulary.into()];
        self.builder.graph.output.push(ValueInfo::new("logits", element::F32, dims));

        let embedding = self.source.matrix(EMBEDDING, vocabulary, width)?;
        let embedding = self.builder.layout.place(&embedding, &[]);
        let mut residual = self.builder.gather("token_embd", "input_ids", &embedding);
        let mut normed = self.norm("blk.0.attn_norm", &residual, width)?;
        for layer in 0..layers {
            let (block, is_last) = (format!("blk.{layer}"), layer + 1 == layers);
            let mut attended = self.attention(layer, &normed)?;
            // From here on, only the last position reaches the logits. llama.cpp drops the others too.
            if is_last {
                [attended, residual] = self.last_position([attended, residual]);
            }
            let name = format!("{block}.attn_output");
            let update = self.linear(&name, &attended, width, heads * head_size)?;
            normed = self.add_and_norm(&format!("{block}.ffn_norm"), &mut residual, &update)?;
            let update = self.feed_forward(&block, &normed)?;
            let next =
                if is_last { "output_norm".into() } else { format!("blk.{}.attn_norm", layer + 1) };
            normed = self.add_and_norm(&next, &mut residual, &update)?;
        }

        if self.source.has("output.weight") {
            let output = self.load("output", vocabulary, width)?;
            self.project("logits", &normed, &output, &[]);
        } else {
            self.builder.matmul("logits", &normed, &embedding);
        }
        Ok(())
    }

    fn attention(&mut self, layer: u32, input: &str) -> Result<String> {
        let &Hyper { heads, kv_heads, head_size, .. } = self.hyper;
        let [query, key, value] = self.query_key_value(&format!("blk.{layer}"), input)?;
        let past = ["key", "value"].map(|part| format!("past_key_values.{layer}.{part}"));
        let present = ["key", "value"].map(|part| format!("present.{layer}.{part}"));
        let cache = |name: &String, length: &str| {
            let dims = vec![BATCH.into(), kv_heads.into(), length.into(), head_size.into()];
            ValueInfo::new(name, element::F32, dims)
        };
        let graph = &mut self.builder.graph;
        graph.input.extend(past.iter().map(|name| cache(name, "past_sequence_length")));
        graph.output.extend(present.iter().map(|name| cache(name, TOTAL)));

        let output = format!("blk.{layer}.attention");
        self.builder.node(
            "GroupQueryAttention",
            &[&[&*query, &key, &value, &past[0], &past[1]][..], &POSITION_INPUTS].concat(),
            &[&output, &present[0], &present[1]],
            &[
                Attribute::int("num_heads", heads),
                Attribute::int("kv_num_heads", kv_heads),
                Attribute::float("scale", (head_size as f32).sqrt().recip()),
                Attribute::int("do_rotary", 1),
                Attribute::int("rotary_interleaved", self.rope.interleaved),
            ],
        );
        Ok(output)
    }

    /// When one product can give all three, that is the query, and the other two names are empty.
    fn query_key_value(&mut self, block: &str, input: &str) -> Result<[String; 3]> {
        let &Hyper { architecture, width, heads, kv_heads, head_size, .. } = self.hyper;
        let (wide, narrow) = (heads * head_size, kv_heads * head_size);
        let [packed, q, k, v] = ["qkv", "q", "k", "v"].map(|part| format!("{block}.attn_{part}"));
        let parts = if self.source.has(&format!("{packed}.weight")) {
            let all = self.load(&packed, wide + 2 * narrow, width)?;
            [0..wide, wide..wide + narrow, wide + narrow..wide + 2 * narrow]
                .map(|rows| all.slice(rows))
        } else {
            let query = self.load(&q, wide, width)?;
            [query, self.load(&k, narrow, width)?, self.load(&v, narrow, width)?]
        };
        let ([query, rest @ ..], normed) = (&parts, architecture == Architecture::Qwen3);
        if !normed && rest.iter().all(|part| part.stacks_on(query)) {
            return Ok([self.project(&packed, input, query, rest), String::new(), String::new()]);
        }
        let [mut query, mut key, value] = [(q, query), (k, &rest[0]), (v, &rest[1])]
            .map(|(name, part)| self.project(&name, input, part, &[]));
        if normed {
            (query, key) = (self.norm_heads(&query, wide)?, self.norm_heads(&key, narrow)?);
        }
        Ok([query, key, value])
    }

    fn feed_forward(&mut self, block: &str, input: &str) -> Result<String> {
        let &Hyper { architecture, width, feed_forward: hidden, .. } = self.hyper;
        let [gate, up, down] = ["gate", "up", "down"].map(|part| format!("{block}.ffn_{part}"));
        let (gate, up) = if architecture == Architecture::Phi3 {
            let both = self.load(&up, 2 * hidden, width)?;
            let gate = self.project(&gate, input, &both.slice(0..hidden), &[]);
            (gate, self.project(&up, input, &both.slice(hidden..2 * hidden), &[]))
        } else {
            (self.linear(&gate, input, hidden, width)?, self.linear(&up, input, hidden, width)?)
        };
        // The runtime fuses the first two into one operator.
        let sigmoid = self.builder.op(&format!("{gate}.sigmoid"), "Sigmoid", &[&gate], &[]);
        let silu = self.builder.op(&format!("{gate}.silu"), "Mul", &[&gate, &sigmoid], &[]);
        let gated = self.builder.op(&format!("{up}.gated"), "Mul", &[&silu, &up], &[]);
        self.linear(&down, &gated, width, hidden)
    }

    fn last_position(&mut self, values: [String; 2]) -> [String; 2] {
        let [start, end, axis] = [("start", -1), ("end", i64::MAX), ("axis", 1)]
            .map(|(name, value)| self.builder.integers(&format!("last.{name}"), &[1], &[value]));
        values.map(|value| {
            self.builder.op(&format!("{value}.last"), "Slice", &[&value, &start, &end, &axis], &[])
        })
    }

    fn norm(&mut self, name: &str, input: &str, length: u32) -> Result<String> {
        let gain = self.gain(name, length)?;
        let epsilon = [Attribute::float("epsilon", self.hyper.epsilon)];
        Ok(self.builder.op(name, "SimplifiedLayerNormalization", &[input, &gain], &epsilon))
    }

    fn norm_heads(&mut self, input: &str, width: u32) -> Result<String> {
        let reshape = |builder: &mut Builder, value: &str, length: u32| {
            let shape = builder.integers(&format!("{value}.shape"), &[3], &[0, -1, length.into()]);
            builder.op(&format!("{value}.reshaped"), "Reshape", &[value, &shape], &[])
        };
        let heads = reshape(&mut self.builder, input, self.hyper.head_size);
        let normed = self.norm(&format!("{input}_norm"), &heads, self.hyper.head_size)?;
        Ok(reshape(&mut self.builder, &normed, width))
    }

    /// Adds `update` to `residual`, and returns the norm of the sum.
    fn add_and_norm(&mut self, name: &str, residual: &mut String, update: &str) -> Result<String> {
        let (gain, sum) = (self.gain(name, self.hyper.width)?, format!("{name}.sum"));
        self.builder.node(
            "SkipSimplifiedLayerNormalization",
            &[residual, update, &gain],
            &[name, "", "", &sum],
            &[Attribute::float("epsilon", self.hyper.epsilon)],
        );
        *residual = sum;
        Ok(name.into())
    }

    fn gain(&mut self, norm: &str, length: u32) -> Result<String> {
        let name = format!("{norm}.weight");
        Ok(self.builder.vector(&name, &self.source.vector(&name, length)?, &[]))
    }

    fn load(&self, name: &str, outputs: u32, inputs: u32) -> Result<Linear> {
        let bias = format!("{name}.bias");
        Ok(Linear {
            weight: self.source.matrix(&format!("{name}.weight"), outputs, inputs)?,
            bias: self.source.has(&bias).then(|| self.source.vector(&bias, outputs)).transpose()?,
        })
    }

    fn linear(&mut self, name: &str, input: &str, outputs: u32, inputs: u32) -> Result<String> {
        let linear = self.load(name, outputs, inputs)?;
        Ok(self.project(name, input, &linear, &[]))
    }

    /// One product with `first` and `rest`, stacked.
    fn project(&mut self, name: &str, input: &str, first: &Linear, rest: &[Linear]) -> String {
        let weights: Vec<Rows> = rest.iter().map(|part| part.weight.clone()).collect();
        let matrix = self.builder.layout.place(&first.weight, &weights);
        let Some(bias) = &first.bias else { return self.builder.matmul(name, input, &matrix) };
        let biases: Vec<Rows> = rest.iter().filter_map(|part| part.bias.clone()).collect();
        let bias = self.builder.vector(&format!("{name}.bias"), bias, &biases);
        let product = self.builder.matmul(&format!("{name}.product"), input, &matrix);
        self.builder.op(name, "Add", &[&product, &bias], &[])
    }
}

impl Linear {
    fn slice(&self, rows: std::ops::Range<u32>) -> Linear {
        let bias = self.bias.as_ref().map(|bias| bias.slice(rows.clone()));
        Linear { weight: self.weight.slice(rows), bias }
    }

    fn stacks_on(&self, other: &Linear) -> bool {
        self.weight.kind.form() == other.weight.kind.form()
            && self.bias.is_some() == other.bias.is_some()
    }
}
