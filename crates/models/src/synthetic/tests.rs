use std::collections::HashSet;

use half::f16;

use super::*;
use crate::catalog::Catalog;
use crate::gguf::TensorType;
use crate::shape::Role;

fn shape_of(name: &str) -> Shape {
    Catalog::built_in().unwrap().find(name).unwrap().shape.clone().unwrap()
}

/// A block's weights, though not in ggml's order.
fn decode(kind: TensorType, block: &[u8]) -> Vec<f32> {
    let half = |at: usize| f16::from_le_bytes([block[at], block[at + 1]]).to_f32();
    let nibble = |start: usize, index: usize| (block[start + index / 2] >> (index % 2 * 4)) & 15;
    let weight = |index: usize| match kind {
        TensorType::F16 => half(0),
        TensorType::Q8_0 => half(0) * f32::from(block[2 + index].cast_signed()),
        TensorType::Q4_0 => half(0) * (f32::from(nibble(2, index)) - 8.0),
        TensorType::Q5_0 => {
            let high = (block[2 + index / 8] >> (index % 8)) & 1;
            half(0) * (f32::from(nibble(6, index) + 16 * high) - 16.0)
        }
        TensorType::Q4_K => {
            let (packed, group) = (&block[4..16], index / 32);
            let [scale, min] = [0, 4].map(|offset| match group {
                ..4 => packed[group + offset] & 63,
                _ => ((packed[group + 4] >> offset) & 15) + 16 * (packed[group - 4 + offset] >> 6),
            });
            half(0) * f32::from(scale) * f32::from(nibble(16, index)) - half(2) * f32::from(min)
        }
        _ => {
            let high = (block[128 + index / 4] >> (index % 4 * 2)) & 3;
            let scale = f32::from(block[192 + index / 16].cast_signed());
            half(208) * scale * (f32::from(nibble(0, index) + 16 * high) - 32.0)
        }
    };
    (0..kind.block().unwrap().0 as usize).map(weight).collect()
}

#[test]
fn blocks_of_every_type_have_no_mean_and_the_deviation_asked_for() {
    use TensorType as T;
    for kind in [T::F16, T::Q8_0, T::Q4_0, T::Q5_0, T::Q4_K, T::Q6_K] {
        for deviation in [0.004, 1.0] {
            let mut bytes = Vec::new();
            blocks::write(kind, 1024, 256, deviation, &mut Rng::with_seed(1), &mut bytes).unwrap();
            let blocks = bytes.chunks(kind.block().unwrap().1 as usize);
            let weights: Vec<_> = blocks.flat_map(|block| decode(kind, block)).collect();
            let moment = |power| {
                let sum: f64 =
                    weights.iter().map(|weight| f64::from(weight / deviation).powi(power)).sum();
                sum / weights.len() as f64
            };
            let (mean, spread) = (moment(1), moment(2).sqrt());
            assert!(mean.abs() < 0.01 && (spread - 1.0).abs() < 0.03, "{kind:?} {mean} {spread}");
        }
    }
}

/// The expected types are those that llama.cpp's quantiser gave these shapes.
#[test]
fn the_mix_is_llama_cpps() {
    let kinds = |shape: &Shape, quant, role: Role| -> Vec<String> {
        let weights = mix::weights(shape, quant).into_iter().filter(|weight| weight.role == role);
        weights.map(|weight| weight.spec.kind.name()).collect()
    };
    let smol = shape_of("smollm2-135m");
    let values = kinds(&smol, Quant::Q4KM, Role::Value);
    let finer: Vec<_> = (0..30).filter(|&layer| values[layer] == "q8_0").collect();
    assert_eq!(finer, [0, 1, 2, 5, 8, 11, 14, 17, 20, 23, 26, 27, 28, 29]);
    assert_eq!(values[3], "q5_0");
    assert_eq!(kinds(&smol, Quant::Q4KM, Role::Down)[2..4], ["q6_k", "q4_k"]);
    assert_eq!(kinds(&smol, Quant::Q4_0, Role::Embedding), ["q8_0"]);
    assert_eq!(kinds(&smol, Quant::Q4_0Pure, Role::Embedding), ["q4_0"]);

    let phi = Shape { architecture: Architecture::Phi3, kv_heads: 4, ..TINY };
    assert_eq!(kinds(&phi, Quant::Q4KM, Role::QueryKeyValue), ["q4_k", "q6_k"]);
    assert_eq!(kinds(&phi, Quant::Q4_0, Role::Embedding), ["q4_0"]);
    assert_eq!(kinds(&phi, Quant::Q4_0, Role::Output), ["q6_k"]);
}

#[test]
fn llama_3_2_slows_only_its_longest_waves() {
    let Role::RopeFactors(factors) = shape_of("llama-3.2-3b").weights().remove(0).role else {
        panic!("its first tensor is not rope_freqs");
    };
    assert_eq!((&factors[..29], &factors[35..]), (&[1.0; 29][..], &[32.0; 29][..]));
    assert!(factors[28..36].is_sorted_by(|a, b| a < b));
}

#[test]
fn vocabularies_have_the_exact_size_and_no_token_twice() {
    for (vocabulary, size) in
        [(vocabulary::bpe(151_936), 151_936), (vocabulary::sentence_piece(32_064), 32_064)]
    {
        let distinct: HashSet<_> = vocabulary.tokens.iter().map(|(text, _)| text).collect();
        assert_eq!((vocabulary.tokens.len(), distinct.len()), (size, size));
    }
}
