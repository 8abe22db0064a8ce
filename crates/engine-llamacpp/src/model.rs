use std::ffi::{CStr, CString};
use std::ptr;
use std::ptr::NonNull;

use anyhow::Result;
use llama_cpp_sys_2 as sys;
use pocketbench_protocol::{Failure, Settings, TokenId};

use crate::accelerator::Accelerator;
use crate::library::Library;
use crate::{evidence, log, settings};

/// A model's weights.
pub(crate) struct Model(NonNull<sys::llama_model>);

impl Model {
    /// MTP heads take memory, so they are loaded only `with_heads`.
    pub(crate) fn load(
        library: &Library,
        path: &str,
        settings: &Settings,
        with_heads: bool,
    ) -> Result<Self> {
        let path = CString::new(path)?;
        let device = library.accelerator.as_ref();
        // The list ends at null. With no list, llama.cpp would take every GPU that it finds.
        let mut devices = [device.map_or(ptr::null_mut(), Accelerator::as_ptr), ptr::null_mut()];
        // SAFETY: the path and the list outlive the call, which copies the devices that it needs.
        let model = unsafe {
            let mut params = sys::llama_model_default_params();
            params.devices = devices.as_mut_ptr();
            params.n_gpu_layers = if device.is_some() { -1 } else { 0 };
            // Otherwise the layers that stay on the CPU would not be repacked for its fast kernels.
            params.no_host = true;
            params.load_mtp = with_heads;
            settings::apply_to_model(settings, &mut params);
            sys::llama_model_load_from_file(path.as_ptr(), params)
        };
        let model = Self(NonNull::new(model).ok_or_else(|| log::failure("load the model"))?);

        // SAFETY: the model is alive.
        let decoder_only = unsafe {
            sys::llama_model_has_decoder(model.as_ptr())
                && !sys::llama_model_has_encoder(model.as_ptr())
        };
        if !decoder_only {
            return Err(Failure::unsupported("only decoder-only models can be timed").into());
        }
        if let Some(device) = device
            && !log::weight_buffers().iter().any(|buffer| device.holds_named(&buffer.name))
        {
            return Err(evidence::fell_back(device).into());
        }
        Ok(model)
    }

    pub(crate) fn vocabulary_size(&self) -> Result<usize> {
        // SAFETY: the vocabulary is alive.
        Ok(unsafe { sys::llama_vocab_n_tokens(self.vocabulary()) }.try_into()?)
    }

    pub(crate) fn token_text(&self, id: usize) -> Option<&CStr> {
        let id = i32::try_from(id)
            .ok()
            .filter(|_| self.vocabulary_size().is_ok_and(|size| id < size))?;
        // SAFETY: the id is in the vocabulary, which owns the string.
        Some(unsafe { CStr::from_ptr(sys::llama_vocab_get_text(self.vocabulary(), id)) })
    }

    pub(crate) fn ends_sequence(&self, token: TokenId) -> bool {
        // SAFETY: the vocabulary is alive, and the call takes any id.
        unsafe { sys::llama_vocab_is_eog(self.vocabulary(), token.cast_signed()) }
    }

    pub(crate) fn architecture(&self) -> String {
        let (key, mut name) = (c"general.architecture", [0; 64]);
        // SAFETY: the call writes a string that fits the buffer, and ends it.
        unsafe {
            sys::llama_model_meta_val_str(
                self.as_ptr(),
                key.as_ptr(),
                name.as_mut_ptr(),
                name.len(),
            );
            crate::c_string::text(name.as_ptr())
        }
    }

    /// Whether any layer keeps a running state, in place of a cache of each token.
    pub(crate) fn is_recurrent(&self) -> bool {
        let model = self.as_ptr();
        // SAFETY: the model is alive.
        unsafe { sys::llama_model_is_recurrent(model) || sys::llama_model_is_hybrid(model) }
    }

    /// No layer keeps only a running state, or only a window of the latest tokens.
    pub(crate) fn keeps_every_token(&self) -> bool {
        // SAFETY: the model is alive.
        !self.is_recurrent() && unsafe { sys::llama_model_n_swa(self.as_ptr()) } == 0
    }

    pub(crate) fn output_width(&self) -> i32 {
        // SAFETY: the model is alive.
        unsafe { sys::llama_model_n_embd_out(self.as_ptr()) }
    }

    pub(crate) fn mtp_layers(&self) -> i32 {
        // SAFETY: the model is alive.
        unsafe { sys::llama_model_n_layer_nextn(self.as_ptr()) }
    }

    fn vocabulary(&self) -> *const sys::llama_vocab {
        // SAFETY: the model is alive, and owns its vocabulary.
        unsafe { sys::llama_model_get_vocab(self.as_ptr()) }
    }

    pub(crate) fn as_ptr(&self) -> *mut sys::llama_model {
        self.0.as_ptr()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        // SAFETY: a context owns its model, so none is left that uses this one.
        unsafe { sys::llama_model_free(self.as_ptr()) }
    }
}
