//! Rewrites ggml's blocks in the forms that ONNX Runtime has fast kernels for.

mod requantise;

use std::array::from_fn;

use half::{bf16, f16};
use pocketbench_models::gguf::TensorType;

/// The ggml types that can be derived. The numbers are ggml's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    F32 = 0,
    F16 = 1,
    Bf16 = 30,
    Q4_0 = 2,
    Q4_1 = 3,
    Q5_0 = 6,
    Q5_1 = 7,
    Q8_0 = 8,
    Q4K = 12,
    Q5K = 13,
    Q6K = 14,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Float,
    /// A weight is its block's scale times its level less 2^(bits - 1), the default zero point.
    Blocks {
        bits: u32,
        size: u32,
    },
}

/// Little-endian bytes. `values` holds f32s, or levels: two to a byte at 4 bits, the first one low.
#[derive(Default)]
pub(super) struct Converted {
    pub values: Vec<u8>,
    pub scales: Vec<u8>,
}

impl Form {
    pub fn bits(self) -> u32 {
        match self {
            Form::Float => 32,
            Form::Blocks { bits, .. } => bits,
        }
    }
}

impl Kind {
    pub fn of(kind: TensorType) -> Option<Kind> {
        use Kind::*;
        let all = [F32, F16, Bf16, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q4K, Q5K, Q6K];
        all.into_iter().find(|&known| known as u32 == kind.0)
    }

    /// The size in a GGUF of `elements`, which are whole blocks.
    pub fn bytes(self, elements: u64) -> u64 {
        TensorType(self as u32).block().map_or(0, |(block, bytes)| elements / block * bytes)
    }

    pub fn form(self) -> Form {
        match self {
            Kind::F32 | Kind::F16 | Kind::Bf16 => Form::Float,
            Kind::Q4_0 | Kind::Q4_1 | Kind::Q4K => Form::Blocks { bits: 4, size: 32 },
            Kind::Q5_0 | Kind::Q5_1 | Kind::Q5K | Kind::Q8_0 => Form::Blocks { bits: 8, size: 32 },
            Kind::Q6K => Form::Blocks { bits: 8, size: 16 },
        }
    }

    pub fn is_quantised(self) -> bool {
        self.form() != Form::Float
    }

    /// The type that this one is rounded to first, if it adds an offset to each block. An offset takes a
    /// float zero point, with which MatMulNBits leaves its int8 kernels and expands the whole matrix on
    /// every call.
    pub fn rounded_to(self) -> Option<TensorType> {
        match self {
            Kind::Q4_1 | Kind::Q4K => Some(TensorType::Q4_0),
            Kind::Q5_1 | Kind::Q5K => Some(TensorType::Q8_0),
            _ => None,
        }
    }

    /// Appends the whole blocks in `bytes` to `out`, in this kind's form.
    pub fn convert(self, bytes: &[u8], out: &mut Converted) {
        match self {
            Kind::F32 => out.values.extend_from_slice(bytes),
            Kind::F16 => out.floats(bytes, |half| f16::from_le_bytes(half).to_f32()),
            Kind::Bf16 => out.floats(bytes, |half| bf16::from_le_bytes(half).to_f32()),
            Kind::Q4_0 => each::<18>(bytes, |block| out.int4(half(block), nibbles(&block[2..]))),
            Kind::Q5_0 => each::<22>(bytes, |block| {
                out.int8(half(block), five_bits(&block[2..]).map(|level| level + (128 - 16)));
            }),
            Kind::Q8_0 => each::<34>(bytes, |block| {
                out.int8::<32>(half(block), from_fn(|i| block[2 + i] ^ 0x80));
            }),
            Kind::Q4_1 | Kind::Q4K => Kind::Q4_0.convert(&self.requantise(bytes), out),
            Kind::Q5_1 | Kind::Q5K => Kind::Q8_0.convert(&self.requantise(bytes), out),
            Kind::Q6K => each(bytes, |block| q6_k(block, out)),
        }
    }
}

fn each<const SIZE: usize>(bytes: &[u8], visit: impl FnMut(&[u8; SIZE])) {
    bytes.as_chunks().0.iter().for_each(visit);
}

fn half(bytes: &[u8]) -> f32 {
    f16::from_le_bytes([bytes[0], bytes[1]]).to_f32()
}

/// ggml keeps a block's first half in the low nibbles and its second half in the high ones.
fn nibbles(bytes: &[u8]) -> [u8; 32] {
    from_fn(|i| if i < 16 { bytes[i] & 15 } else { bytes[i - 16] >> 4 })
}

/// Four bytes of fifth bits, then the nibbles.
fn five_bits(bytes: &[u8]) -> [u8; 32] {
    let low = nibbles(&bytes[4..]);
    from_fn(|i| low[i] | ((bytes[i / 8] >> (i % 8)) & 1) << 4)
}

/// Sixteen groups of 16, each with a signed 8-bit scale. Its product with the f16 unit fits an f32.
fn q6_k(block: &[u8; 210], out: &mut Converted) {
    let unit = half(&block[208..]);
    for group in 0..16 {
        let (side, quarter, start) = (group / 8, group % 8 / 2, group % 2 * 16);
        let low = &block[side * 64 + quarter % 2 * 32 + start..][..16];
        let high = &block[128 + side * 32 + start..][..16];
        let level =
            |i: usize| ((low[i] >> (quarter / 2 * 4)) & 15) | ((high[i] >> (quarter * 2)) & 3) << 4;
        let scale = unit * f32::from(block[192 + group].cast_signed());
        out.int8::<16>(scale, from_fn(|i| level(i) + (128 - 32)));
    }
}

impl Converted {
    fn floats(&mut self, bytes: &[u8], widen: impl Fn([u8; 2]) -> f32) {
        self.values.extend(bytes.as_chunks().0.iter().flat_map(|&half| widen(half).to_le_bytes()));
    }

    fn int8<const SIZE: usize>(&mut self, scale: f32, levels: [u8; SIZE]) {
        self.scales.extend(scale.to_le_bytes());
        self.values.extend(levels);
    }

    fn int4(&mut self, scale: f32, levels: [u8; 32]) {
        self.scales.extend(scale.to_le_bytes());
        self.values.extend(from_fn::<_, 16, _>(|i| levels[2 * i] | levels[2 * i + 1] << 4));
    }
}

#[cfg(test)]
pub(super) mod tests;
