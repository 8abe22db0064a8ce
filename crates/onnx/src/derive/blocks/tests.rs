use proptest::prelude::*;

use super::*;

const EXACT: [Kind; 7] =
    [Kind::F32, Kind::F16, Kind::Bf16, Kind::Q4_0, Kind::Q5_0, Kind::Q8_0, Kind::Q6K];
const INEXACT: [Kind; 4] = [Kind::Q4_1, Kind::Q5_1, Kind::Q4K, Kind::Q5K];

fn f32s(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

/// The weights that ONNX Runtime sees.
pub(in crate::derive) fn onnx_weights(form: Form, values: &[u8], scales: &[u8]) -> Vec<f32> {
    let Form::Blocks { bits, size } = form else { return f32s(values) };
    let levels: Vec<u8> = match bits {
        4 => values.iter().flat_map(|byte| [byte % 16, byte / 16]).collect(),
        _ => values.to_vec(),
    };
    let (scales, zero) = (f32s(scales), (1 << (bits - 1)) as f32);
    assert_eq!(levels.len(), scales.len() * size as usize);
    let weight = |(i, &level): (usize, &u8)| (f32::from(level) - zero) * scales[i / size as usize];
    levels.iter().enumerate().map(weight).collect()
}

/// The weights that ggml sees, worked out one by one from the position of each field's bits.
pub(in crate::derive) fn ggml_weights(kind: Kind, bytes: &[u8]) -> Vec<f32> {
    let count = match kind {
        Kind::F32 | Kind::F16 | Kind::Bf16 => 1,
        Kind::Q4K | Kind::Q5K | Kind::Q6K => 256,
        _ => 32,
    };
    let blocks = bytes.chunks(kind.bytes(count as u64) as usize);
    blocks.flat_map(|block| (0..count).map(move |i| ggml_weight(kind, block, i))).collect()
}

fn ggml_weight(kind: Kind, block: &[u8], i: usize) -> f32 {
    let bits = |byte: usize, first: usize, count: usize| {
        f32::from((block[byte] >> first) & ((1 << count) - 1))
    };
    let f16_at = |at: usize| f16::from_le_bytes([block[at], block[at + 1]]).to_f32();
    let nibble = |at: usize| bits(at + i % 16, i / 16 * 4, 4);
    let five = |at: usize| nibble(at + 4) + 16.0 * bits(at + i / 8, i % 8, 1);
    let k_nibble = |at: usize| bits(at + i / 64 * 32 + i % 32, i % 64 / 32 * 4, 4);
    // Field 0 is the group's scale, and field 1 its offset.
    let six = |field: usize| match i / 32 {
        group @ 0..4 => bits(4 + 4 * field + group, 0, 6),
        group => bits(8 + group, 4 * field, 4) + 16.0 * bits(4 * field + group, 6, 2),
    };
    let k_weight = |level: f32| f16_at(0) * six(0) * level - f16_at(2) * six(1);
    match kind {
        Kind::F32 => f32s(block)[0],
        Kind::F16 => f16_at(0),
        Kind::Bf16 => f32::from_le_bytes([0, 0, block[0], block[1]]),
        Kind::Q4_0 => f16_at(0) * (nibble(2) - 8.0),
        Kind::Q4_1 => f16_at(0) * nibble(4) + f16_at(2),
        Kind::Q5_0 => f16_at(0) * (five(2) - 16.0),
        Kind::Q5_1 => f16_at(0) * five(4) + f16_at(2),
        Kind::Q8_0 => f16_at(0) * f32::from(block[2 + i] as i8),
        Kind::Q4K => k_weight(k_nibble(16)),
        Kind::Q5K => k_weight(k_nibble(48) + 16.0 * bits(16 + i % 32, i / 32, 1)),
        Kind::Q6K => {
            let low = bits(i / 128 * 64 + i % 64, i % 128 / 64 * 4, 4);
            let high = bits(128 + i / 128 * 32 + i % 32, i % 128 / 32 * 2, 2);
            f16_at(208) * f32::from(block[192 + i / 16] as i8) * (low + 16.0 * high - 32.0)
        }
    }
}

/// 512 weights in both forms.
fn both(kind: Kind, noise: &[u8]) -> (Vec<f32>, Vec<f32>) {
    let (bytes, mut out) = (&noise[..kind.bytes(512) as usize], Converted::default());
    kind.convert(bytes, &mut out);
    let (ggml, onnx) =
        (ggml_weights(kind, bytes), onnx_weights(kind.form(), &out.values, &out.scales));
    assert_eq!((ggml.len(), onnx.len()), (512, 512));
    (ggml, onnx)
}

proptest! {
    #![proptest_config(pocketbench_testkit::seeded_cases(64))]

    #[test]
    fn exact_kinds_keep_every_weight(noise in prop::collection::vec(any::<u8>(), 2048)) {
        for kind in EXACT {
            prop_assert_eq!(kind.rounded_to(), None);
            let (ggml, onnx) = both(kind, &noise);
            for (a, b) in ggml.into_iter().zip(onnx) {
                prop_assert!(a == b || (a.is_nan() && b.is_nan()), "{kind:?}: {a} became {b}");
            }
        }
    }

    #[test]
    fn other_kinds_are_as_near_as_plain_rounding_and_five_bits_get_eight(
        noise in prop::collection::vec(any::<u8>(), 512),
    ) {
        let reaches = [(Kind::Q4_1, 8.0, 7.0), (Kind::Q4K, 8.0, 7.0), (Kind::Q5_1, 127.0, 127.0), (Kind::Q5K, 127.0, 127.0)];
        for (kind, below, above) in reaches {
            let (ggml, onnx) = both(kind, &noise);
            for (before, after) in ggml.chunks(32).zip(onnx.chunks(32)) {
                let peak = before.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap();
                let step = peak / -below;
                // Only noise has scales that an f16 can't hold in full.
                if !(1e-4..6e4).contains(&step.abs()) {
                    continue;
                }
                let error = |(a, b): (&f32, f32)| ((a - b) / step).powi(2);
                let rounded = before.iter().map(|a| (a / step).round().min(above) * step);
                let plain: f32 = before.iter().zip(rounded).map(error).sum();
                let ours: f32 = before.iter().zip(after.iter().copied()).map(error).sum();
                let of_f16_scale = 32.0 * (below / 2048.0f32).powi(2);
                prop_assert!(ours <= plain + of_f16_scale + 1e-3, "{kind:?}: {ours} against {plain}");
            }
        }
    }

    #[test]
    fn requantised_blocks_hold_the_derived_weights_for_ggml(
        noise in prop::collection::vec(any::<u8>(), 512),
    ) {
        for kind in INEXACT {
            let rounded = kind.requantise(&noise[..kind.bytes(512) as usize]);
            let ggml = ggml_weights(Kind::of(kind.rounded_to().unwrap()).unwrap(), &rounded);
            prop_assert_eq!(ggml.len(), 512);
            for (a, b) in ggml.into_iter().zip(both(kind, &noise).1) {
                prop_assert!(a == b || (a.is_nan() && b.is_nan()), "{kind:?}: {a} and {b}");
            }
        }
    }
}

#[test]
fn a_block_of_zeros_stays_zero() {
    for kind in EXACT.into_iter().chain(INEXACT) {
        assert_eq!(both(kind, &[0; 2048]).1, [0.0; 512], "{kind:?}");
    }
}

#[test]
fn each_kind_is_the_gguf_readers_type_of_that_name() {
    let known: Vec<_> =
        (0..64).map(TensorType).filter_map(|ggml| Some((Kind::of(ggml)?, ggml.name()))).collect();
    assert_eq!(known.len(), EXACT.len() + INEXACT.len());
    for (kind, name) in known {
        assert_eq!(format!("{kind:?}").to_lowercase(), name.replace("_k", "k"));
    }
}
