//! Rounds blocks that have an offset to ggml's blocks that have none. ONNX Runtime and llama.cpp can
//! then be given the very same numbers.

use std::array::from_fn;
use std::borrow::Cow;

use half::f16;

use super::{Kind, each, five_bits, half, nibbles};

/// 32 weights, each `scale` times its level, plus `offset`.
struct Group {
    scale: f32,
    offset: f32,
    levels: [u8; 32],
}

impl Kind {
    /// The whole blocks in `bytes`, in the type that this kind is [rounded to](Kind::rounded_to), if any.
    pub fn requantise(self, bytes: &[u8]) -> Cow<'_, [u8]> {
        let mut out = Vec::new();
        let plain =
            |block: &[u8], levels| Group { scale: half(block), offset: half(&block[2..]), levels };
        match self {
            Kind::Q4_1 => {
                each::<20>(bytes, |block| plain(block, nibbles(&block[4..])).q4_0(&mut out))
            }
            Kind::Q5_1 => {
                each::<24>(bytes, |block| plain(block, five_bits(&block[4..])).q8_0(&mut out))
            }
            Kind::Q4K => each::<144>(bytes, |block| {
                k_groups(block, &[0; 32], &block[16..]).for_each(|group| group.q4_0(&mut out));
            }),
            Kind::Q5K => each::<176>(bytes, |block| {
                k_groups(block, &block[16..48], &block[48..])
                    .for_each(|group| group.q8_0(&mut out));
            }),
            _ => return bytes.into(),
        }
        out.into()
    }
}

/// Q4_K and Q5_K: eight groups, each with a 6-bit scale and a 6-bit offset packed into 12 bytes.
fn k_groups(block: &[u8], fifth_bits: &[u8], nibbles: &[u8]) -> impl Iterator<Item = Group> {
    let (scale_unit, offset_unit, packed) = (half(block), half(&block[2..]), &block[4..16]);
    (0..8).map(move |group| {
        let (scale, offset) = if group < 4 {
            (packed[group] & 63, packed[group + 4] & 63)
        } else {
            let low = packed[group + 4];
            ((low & 15) | (packed[group - 4] >> 6) << 4, (low >> 4) | (packed[group] >> 6) << 4)
        };
        let (low, shift) = (&nibbles[group / 2 * 32..][..32], group % 2 * 4);
        Group {
            scale: scale_unit * f32::from(scale),
            offset: -offset_unit * f32::from(offset),
            levels: from_fn(|i| ((low[i] >> shift) & 15) | ((fifth_bits[i] >> group) & 1) << 4),
        }
    })
}

impl Group {
    fn q4_0(&self, out: &mut Vec<u8>) {
        let (scale, levels) = self.nearest(4);
        out.extend(scale.to_le_bytes());
        out.extend(from_fn::<_, 16, _>(|i| levels[i] | levels[i + 16] << 4));
    }

    fn q8_0(&self, out: &mut Vec<u8>) {
        let (scale, levels) = self.nearest(8);
        out.extend(scale.to_le_bytes());
        out.extend(levels.map(|level| level ^ 0x80));
    }

    /// A scale, and levels of `bits` about their middle. It puts the weight of greatest magnitude on the
    /// lowest level, rounds the rest, and then fits the scale to those levels by least squares.
    fn nearest(&self, bits: u32) -> (f16, [u8; 32]) {
        let (zero, highest) = (1u8 << (bits - 1), u8::MAX >> (8 - bits));
        // ggml's Q8_0 never holds -128, which some of its kernels can't negate.
        let reach = f32::from(zero.min(127));
        let weight = |level: u8| self.scale * f32::from(level) + self.offset;
        let (least, most) =
            self.levels.iter().fold((u8::MAX, 0), |(a, b), &x| (a.min(x), b.max(x)));
        let (least, most) = (weight(least), weight(most));
        let peak = if least.abs() > most.abs() { least } else { most };
        if peak == 0.0 {
            return (f16::ZERO, [zero; 32]);
        }
        let (weights, per_unit, middle) = (self.levels.map(weight), -reach / peak, f32::from(zero));
        let rounded = weights.map(|weight| ((weight * per_unit + middle + 0.5) as u8).min(highest));
        let (mut products, mut squares) = (0.0, 0.0);
        for (weight, level) in weights.into_iter().zip(rounded) {
            let level = f32::from(level) - middle;
            products += weight * level;
            squares += level * level;
        }
        (f16::from_f32(products / squares), rounded)
    }
}
