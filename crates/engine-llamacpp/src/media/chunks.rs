//! A preprocessed image or recording: its slices, and the marker tokens between them.

use std::marker::PhantomData;
use std::ptr;
use std::ptr::NonNull;

use anyhow::{Context, Result, ensure};
use llama_cpp_sys_2 as sys;
use pocketbench_protocol::TokenId;

use crate::log;

type Mtmd = NonNull<sys::mtmd_context>;

pub(super) struct Chunks(NonNull<sys::mtmd_input_chunks>);

#[derive(Clone, Copy)]
pub(super) struct Chunk<'a>(*const sys::mtmd_input_chunk, PhantomData<&'a Chunks>);

/// The embeddings of every slice, in batches of as many as the encoder takes at once.
pub(super) struct Encoded<'a>(Vec<NonNull<sys::mtmd_batch>>, PhantomData<&'a Chunks>);

impl Chunks {
    /// Resizes and normalises, or makes the spectrogram.
    pub(super) fn new(mtmd: Mtmd, bitmap: &Bitmap) -> Result<Self> {
        let part = sys::mtmd_input_part { text: ptr::null(), bitmap: bitmap.0.as_ptr() };
        // SAFETY: the one part outlives the call, which copies what it needs.
        unsafe {
            let chunks =
                Self(NonNull::new(sys::mtmd_input_chunks_init()).context("out of memory")?);
            let parts = [&raw const part];
            let status = sys::mtmd_tokenize_from_parts(
                mtmd.as_ptr(),
                chunks.0.as_ptr(),
                parts.as_ptr(),
                1,
                false,
            );
            ensure!(status == 0, log::failure("preprocess the file"));
            Ok(chunks)
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Chunk<'_>> {
        let chunks = self.0.as_ptr();
        // SAFETY: the list is alive, and each index is within it.
        unsafe {
            (0..sys::mtmd_input_chunks_size(chunks))
                .map(move |index| Chunk(sys::mtmd_input_chunks_get(chunks, index), PhantomData))
        }
    }
}

impl<'a> Chunk<'a> {
    pub(super) fn as_ptr(self) -> *const sys::mtmd_input_chunk {
        self.0
    }

    pub(super) fn tokens(self) -> usize {
        // SAFETY: the chunk is alive.
        unsafe { sys::mtmd_input_chunk_get_n_tokens(self.0) }
    }

    /// `None` for a slice.
    pub(super) fn text(self) -> Option<&'a [TokenId]> {
        let mut count = 0;
        // SAFETY: the chunk owns `count` ids, which have the same size as ours.
        unsafe {
            if sys::mtmd_input_chunk_get_type(self.0) != sys::MTMD_INPUT_CHUNK_TYPE_TEXT {
                return None;
            }
            let ids = sys::mtmd_input_chunk_get_tokens_text(self.0, &mut count);
            Some(if count == 0 { &[] } else { std::slice::from_raw_parts(ids.cast(), count) })
        }
    }
}

impl<'a> Encoded<'a> {
    /// Batched as by llama.cpp's own tools: slices that no text parts, for as long as they fit.
    pub(super) fn new(mtmd: Mtmd, chunks: &'a Chunks) -> Result<Self> {
        let (mut encoded, mut open) = (Self(Vec::new(), PhantomData), None);
        for chunk in chunks.iter() {
            // SAFETY: the chunks outlive the batches, which only point to them.
            let add = |batch: NonNull<_>| unsafe {
                sys::mtmd_batch_add_chunk(batch.as_ptr(), chunk.0) == 0
            };
            if chunk.text().is_some() {
                open = None;
            } else if !open.is_some_and(add) {
                // SAFETY: the projector is alive.
                let batch = unsafe { sys::mtmd_batch_init(mtmd.as_ptr()) };
                let batch = NonNull::new(batch).context("out of memory")?;
                encoded.0.push(batch);
                ensure!(add(batch), log::failure("encode the file"));
                open = Some(batch);
            }
        }
        for batch in &encoded.0 {
            // SAFETY: the batch is alive. The call returns when the device has given its output.
            let status = unsafe { sys::mtmd_batch_encode(batch.as_ptr()) };
            ensure!(status == 0, log::failure("encode the file"));
        }
        Ok(encoded)
    }

    pub(super) fn embeddings(&self, chunk: Chunk) -> Result<NonNull<f32>> {
        // SAFETY: a batch answers null for a chunk that isn't its own.
        let of = |batch: &NonNull<_>| unsafe {
            sys::mtmd_batch_get_output_embd(batch.as_ptr(), chunk.0)
        };
        self.0.iter().map(of).find_map(NonNull::new).context("a slice was not encoded")
    }
}

impl Drop for Chunks {
    fn drop(&mut self) {
        // SAFETY: nothing that borrows the list is left.
        unsafe { sys::mtmd_input_chunks_free(self.0.as_ptr()) }
    }
}

impl Drop for Encoded<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing uses the batches after this.
        self.0.iter().for_each(|batch| unsafe { sys::mtmd_batch_free(batch.as_ptr()) });
    }
}

/// Pixels or sound, decoded from a file.
pub(super) struct Bitmap(pub(super) NonNull<sys::mtmd_bitmap>);

impl Drop for Bitmap {
    fn drop(&mut self) {
        // SAFETY: nothing uses the bitmap after this.
        unsafe { sys::mtmd_bitmap_free(self.0.as_ptr()) }
    }
}
