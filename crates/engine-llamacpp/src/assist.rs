//! The untimed work that the reference runner does for every engine.

use std::ffi::CString;

use anyhow::{Context, Result, bail};
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::model::params::LlamaModelParams;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_sys_2 as sys;
use pocketbench_protocol::{Event, Job, TokenId};

use crate::library::Library;
use crate::log;

pub(crate) fn answer(library: &Library, job: &Job) -> Result<Event> {
    match job {
        Job::Tokenize { model, texts } => {
            let model = open_vocabulary(library, model)?;
            let ids = texts.iter().map(|text| tokenize(&model, text)).collect::<Result<_>>()?;
            Ok(Event::Tokenized { ids })
        }
        Job::Detokenize { model, ids } => {
            Ok(Event::Detokenized { text: detokenize(&open_vocabulary(library, model)?, ids)? })
        }
        Job::Quantize { source, target, quant } => {
            quantize(source, target, quant).map(|()| Event::Quantized)
        }
        _ => bail!("that job belongs to the shared runner"),
    }
}

fn open_vocabulary(library: &Library, path: &str) -> Result<LlamaModel> {
    let params = LlamaModelParams::default().with_vocab_only(true);
    LlamaModel::load_from_file(&library.backend, path, &params)
        .map_err(|_| log::failure("read the model's tokenizer").into())
}

fn tokenize(model: &LlamaModel, text: &str) -> Result<Vec<TokenId>> {
    i32::try_from(text.len()).context("the prompt is over 2 GB long")?;
    let vocabulary = model.vocab();
    // llama.cpp would also append an end-of-sequence token where the model asks for one, and would
    // double the first token where the chat template has already written it.
    let mut tokens = vocabulary.tokenize(text.as_bytes(), false, true);
    let bos = vocabulary.bos();
    if vocabulary.should_add_bos() && bos.0 >= 0 && tokens.first() != Some(&bos) {
        tokens.insert(0, bos);
    }
    tokens.iter().map(|token| Ok(token.0.try_into()?)).collect()
}

fn detokenize(model: &LlamaModel, ids: &[TokenId]) -> Result<String> {
    let vocabulary = model.vocab();
    let mut text = Vec::new();
    for &id in ids {
        let token = i32::try_from(id).ok().filter(|&id| id < vocabulary.n_tokens());
        let token = LlamaToken(token.with_context(|| format!("no token has the id {id}"))?);
        if vocabulary.is_eog(token) {
            break;
        }
        vocabulary.token_to_piece_into(token, &mut text, false, None);
    }
    Ok(String::from_utf8_lossy(&text).into_owned())
}

fn quantize(source: &str, target: &str, quant: &str) -> Result<()> {
    // SAFETY: the call only fills in a struct.
    let mut params = unsafe { sys::llama_model_quantize_default_params() };
    params.pure_ = quant == "q4_0-pure";
    params.ftype = match quant {
        "q8_0" => sys::LLAMA_FTYPE_MOSTLY_Q8_0,
        "q4_0" | "q4_0-pure" => sys::LLAMA_FTYPE_MOSTLY_Q4_0,
        "q4_k_m" => sys::LLAMA_FTYPE_MOSTLY_Q4_K_M,
        _ => bail!("this runner can't quantise to {quant}"),
    };
    let (source, target) = (CString::new(source)?, CString::new(target)?);
    // SAFETY: the strings and the parameters outlive the call.
    match unsafe { sys::llama_model_quantize(source.as_ptr(), target.as_ptr(), &params) } {
        0 => Ok(()),
        _ => Err(log::failure("quantise the model").into()),
    }
}
