use std::collections::HashSet;
use std::fs;

use pocketbench_models::gguf::{self, Header, key};

use super::decoder::{TOKENS, WIDTH};
use super::*;

fn bytes_of(which: Specimen) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    write_specimen(file.path(), which).unwrap();
    fs::read(file.path()).unwrap()
}

fn header_of(which: Specimen) -> Header {
    let file = tempfile::NamedTempFile::new().unwrap();
    write_specimen(file.path(), which).unwrap();
    gguf::open(file.path()).unwrap()
}

fn tokens(header: &Header) -> Vec<&str> {
    let tokens = header.metadata.array(key::TOKENS).unwrap();
    tokens.iter().map(|token| token.as_text().unwrap()).collect()
}

#[test]
fn every_specimen_is_small_marked_as_synthetic_and_never_varies() {
    // The key, the number of the Boolean type, and true.
    let marker = [key::SYNTHETIC.as_bytes(), &[7, 0, 0, 0, 1]].concat();
    for &which in Specimen::ALL {
        let bytes = bytes_of(which);
        assert!(bytes == bytes_of(which), "{which:?}");
        assert!(bytes.len() <= 3_000_000, "{which:?} is {} bytes", bytes.len());
        assert!(bytes.windows(marker.len()).any(|window| window == marker), "{which:?}");
    }
}

#[test]
fn every_decoder_can_chat_and_has_no_token_or_tensor_twice() {
    for (which, architecture) in [
        (Specimen::MtpHeads, "qwen35"),
        (Specimen::Gemma4, "gemma4"),
        (Specimen::VisionDecoder, "llama"),
        (Specimen::AudioDecoder, "llama"),
    ] {
        let header = header_of(which);
        assert_eq!(header.metadata.number(&format!("{architecture}.context_length")), Some(4096));
        assert!(header.metadata.text(key::CHAT_TEMPLATE).is_some(), "{which:?}");
        assert_eq!(HashSet::<_>::from_iter(tokens(&header)).len(), TOKENS as usize, "{which:?}");
        let names: HashSet<_> = header.tensors.iter().map(|tensor| &tensor.spec.name).collect();
        assert_eq!(names.len(), header.tensors.len(), "{which:?}");
    }
}

#[test]
fn media_decoders_have_the_tokens_that_go_around_media() {
    let vision = header_of(Specimen::VisionDecoder);
    for marker in ["<fake_token_around_image>", "<global-img>", "<row_3_col_3>", "Ċ", "ĊĊ"] {
        assert!(tokens(&vision).contains(&marker), "{marker}");
    }
    assert!(tokens(&header_of(Specimen::AudioDecoder)).contains(&"[BEGIN_AUDIO]"));
}

#[test]
fn without_context_nearly_every_token_predicts_its_successor() {
    let output = succession::output(WIDTH);
    let predict = |embedding: &[f32]| {
        let logit = |row: &[f32]| row.iter().zip(embedding).map(|(a, b)| a * b).sum::<f32>();
        let logits = output.chunks(WIDTH as usize).map(logit).zip(0..);
        logits.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1
    };
    let right = (succession::embedding().chunks(WIDTH as usize).zip(0..))
        .filter(|&(embedding, token)| predict(embedding) == (token + succession::STRIDE) % TOKENS)
        .count();
    assert!(right > 490, "{right} of {TOKENS}");
}

#[test]
fn a_path_that_cannot_be_written_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let error = write_specimen(&folder.path().join("no/model.gguf"), Specimen::Gemma4).unwrap_err();
    assert!(error.to_string().contains("no/model.gguf"), "{error:#}");
}
