//! Voxtral's layout: a Whisper encoder, whose frames are stacked into tokens.

use pocketbench_models::vocabulary::TokenKind;

use super::decoder;
use super::encoder::{self, WIDTH};
use super::sketch::Sketch;

const MEL_BINS: u32 = 80;
/// Whisper's frames in 30 s, after its convolutions.
const POSITIONS: u32 = 1500;
/// The pooled frames in a token. It divides their number, so that no token is part padding.
const STACK: u32 = 5;
const KERNEL: u32 = 3;
/// Far below the positions' deviation. Silent frames then cancel in the encoder's attention, which
/// fills them with the clip's sound instead.
const BIAS_DEVIATION: f32 = 0.001;

pub(super) fn decoder() -> Sketch {
    decoder::llama(vec![("[BEGIN_AUDIO]".to_owned(), TokenKind::Control)])
}

pub(super) fn projector() -> Sketch {
    let mut model = encoder::begin("voxtral", "audio", "a", POSITIONS);
    model.set("audio.num_mel_bins", MEL_BINS);
    model.set("audio.projector.stack_factor", STACK);
    convolution(&mut model, "a.conv1d.1", MEL_BINS);
    convolution(&mut model, "a.conv1d.2", WIDTH);
    model.matrix("mm.a.mlp.1", STACK * WIDTH, decoder::WIDTH, 1.0);
    let output = centred(&mut model, decoder::WIDTH, decoder::WIDTH);
    model.halves("mm.a.mlp.2.weight", &[decoder::WIDTH; 2], output);
    model
}

fn convolution(model: &mut Sketch, name: &str, channels: u32) {
    let kernels = centred(model, KERNEL * channels, WIDTH);
    model.halves(&format!("{name}.weight"), &[KERNEL, channels, WIDTH], kernels);
    model.noise(&format!("{name}.bias"), &[1, WIDTH], BIAS_DEVIATION);
}

/// Results that sum to zero. They ignore what all clips share: the flat spectrum of the silence that
/// pads them to 30 s, and the mean of a GELU. They are doubled, as a GELU halves its input.
fn centred(model: &mut Sketch, inputs: u32, outputs: u32) -> Vec<f32> {
    let mut values = model.draw(inputs * outputs, 2.0 / (inputs as f32).sqrt());
    for row in values.chunks_mut(inputs as usize) {
        let mean = row.iter().sum::<f32>() / inputs as f32;
        row.iter_mut().for_each(|value| *value -= mean);
    }
    values
}
