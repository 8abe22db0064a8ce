use std::ptr;
use std::ptr::NonNull;
use std::rc::Rc;

use anyhow::{Result, ensure};
use llama_cpp_sys_2 as sys;
use pocketbench_protocol::{Failure, LoadSpec, Settings, TokenId};

use crate::accelerator::Accelerator;
use crate::batch::{Batch, Outputs};
use crate::graph::{Graph, Graphs};
use crate::library::Library;
use crate::model::Model;
use crate::thread_pool::ThreadPool;
use crate::{log, plain_rope, settings};

unsafe extern "C" {
    /// From llama-ext.h, which is C++ and so not in the bindings. The graph lasts until the next one.
    #[link_name = "_Z19llama_graph_reserveP13llama_contextjjj"]
    fn llama_graph_reserve(
        context: *mut sys::llama_context,
        tokens: u32,
        sequences: u32,
        outputs: u32,
    ) -> *mut sys::ggml_cgraph;
}

/// What a model and its drafter share. With a pool each, one's threads would spin against the other's.
pub(crate) struct Recipe<'a> {
    pub(crate) library: &'static Library,
    pub(crate) spec: &'a LoadSpec,
    pub(crate) settings: &'a Settings,
    pub(crate) pool: Rc<ThreadPool>,
}

/// A model with a KV cache and threads, ready for tokens.
pub(crate) struct Context {
    context: NonNull<sys::llama_context>,
    batch: Batch,
    position: sys::llama_pos,
    /// The most tokens of one batch that may have logits.
    outputs: u32,
    decode_splits: Option<u32>,
    vocabulary_size: usize,
    // Fields are dropped after `drop` has freed the context that uses them.
    _pool: Rc<ThreadPool>,
    model: Rc<Model>,
}

impl Context {
    pub(crate) fn new(
        Recipe { library, spec, settings, pool }: &Recipe,
        model: Rc<Model>,
        adjust: impl FnOnce(&mut sys::llama_context_params),
    ) -> Result<Self> {
        let (tokens, threads) = (spec.context, spec.threads);
        let vocabulary_size = model.vocabulary_size()?;

        // SAFETY: the call only fills in a struct.
        let mut params = unsafe { sys::llama_context_default_params() };
        params.n_ctx = tokens;
        params.n_threads = threads.try_into()?;
        params.n_threads_batch = params.n_threads;
        // It would send the prefill of the CPU's layers to the accelerator as well.
        params.op_offload = false;
        params.offload_kqv = library.accelerator.is_some();
        // As in llama.cpp's own tools; the library's default keeps a full cache for sliding windows.
        params.swa_full = false;
        // Otherwise the working memory has room for the logits of a whole batch.
        params.n_outputs_max = 1;
        settings::apply_to_context(settings, library.accelerator.as_ref(), &mut params)?;
        if spec.plain_rope {
            params.cb_eval = Some(plain_rope::edit);
        }
        adjust(&mut params);

        // SAFETY: the model and the pool are moved into `Self`, so they outlive the context.
        let context = unsafe {
            let context = NonNull::new(sys::llama_init_from_model(model.as_ptr(), params))
                .ok_or_else(|| log::failure(&format!("make a context of {tokens} tokens")))?;
            sys::llama_attach_threadpool(context.as_ptr(), pool.as_ptr(), ptr::null_mut());
            Self {
                context,
                batch: Batch::new(sys::llama_n_batch(context.as_ptr()).max(1))?,
                position: 0,
                outputs: params.n_outputs_max,
                decode_splits: log::decode_splits(),
                vocabulary_size,
                _pool: pool.clone(),
                model,
            }
        };
        // SAFETY: the context is alive.
        let remembers = unsafe { !sys::llama_get_memory(context.as_ptr()).is_null() };
        // llama.cpp would go through the steps, each with no context, and so far too fast.
        ensure!(
            remembers || params.ctx_type == sys::LLAMA_CONTEXT_TYPE_MTP,
            Failure::unsupported("a diffusion or embedding model has no decode steps to time")
        );
        Ok(context)
    }

    /// Has llama.cpp plan its graphs as it did when the context was made. Nothing is computed.
    pub(crate) fn graphs(&mut self, device: Option<&Accelerator>) -> Result<Graphs> {
        let context = self.context.as_ptr();
        let plan = |tokens, outputs| {
            // SAFETY: the context is alive, and each graph is read before the next is made.
            let graph = unsafe {
                NonNull::new(llama_graph_reserve(context, tokens, 1, outputs))
                    .map(|graph| Graph::read(graph, device))
            };
            graph.ok_or_else(|| log::failure("plan a graph"))
        };
        let (batch, decode_splits) = (self.micro_batch(), self.decode_splits);
        let graphs = Graphs { decode: plan(1, 1)?, prefill: plan(batch, 1)?, batch, decode_splits };
        // The largest comes last, as then no later graph needs its memory laid out again.
        plan(batch, batch.min(self.outputs))?;
        Ok(graphs)
    }

    pub(crate) fn as_ptr(&self) -> *mut sys::llama_context {
        self.context.as_ptr()
    }

    pub(crate) fn model(&self) -> &Rc<Model> {
        &self.model
    }

    /// The most tokens that one call takes.
    pub(crate) fn batch_room(&self) -> usize {
        self.batch.room()
    }

    /// The most tokens that are computed at once.
    pub(crate) fn micro_batch(&self) -> u32 {
        // SAFETY: the context is alive.
        unsafe { sys::llama_n_ubatch(self.as_ptr()) }
    }

    /// Whether [`truncate`](Self::truncate) can undo so many tokens of one batch.
    pub(crate) fn can_take_back(&self, tokens: u32) -> bool {
        // SAFETY: the context is alive.
        !self.model.is_recurrent() || tokens <= unsafe { sys::llama_n_rs_seq(self.as_ptr()) }
    }

    /// That of the next token.
    pub(crate) fn position(&self) -> sys::llama_pos {
        self.position
    }

    /// After something other than [`decode`](Self::decode) has filled the cache.
    pub(crate) fn advance_to(&mut self, position: sys::llama_pos) {
        self.position = position;
    }

    /// Empties the KV cache.
    pub(crate) fn clear(&mut self) {
        self.position = 0;
        // SAFETY: the context is alive, and the call accepts a model that has no cache.
        unsafe { sys::llama_memory_clear(sys::llama_get_memory(self.as_ptr()), false) }
    }

    /// Forgets the tokens that it has decoded from `end` on, if there are any.
    pub(crate) fn truncate(&mut self, end: sys::llama_pos) -> Result<()> {
        if end < self.position { self.remove_from(end) } else { Ok(()) }
    }

    /// Like [`truncate`](Self::truncate), whoever filled the cache.
    pub(crate) fn remove_from(&mut self, end: sys::llama_pos) -> Result<()> {
        self.position = end;
        // SAFETY: the context is alive.
        let removed =
            unsafe { sys::llama_memory_seq_rm(sys::llama_get_memory(self.as_ptr()), 0, end, -1) };
        ensure!(removed, log::failure("take rejected tokens out of its cache"));
        Ok(())
    }

    /// Appends `tokens` to the cache. The device may still be working when this returns.
    pub(crate) fn decode(&mut self, tokens: &[TokenId], outputs: Outputs) -> Result<()> {
        self.decode_and(tokens, outputs, |_| Ok(()))
    }

    /// [`decode`](Self::decode), with a call `after` each batch.
    pub(crate) fn decode_and(
        &mut self,
        tokens: &[TokenId],
        outputs: Outputs,
        mut after: impl FnMut(&sys::llama_batch) -> Result<()>,
    ) -> Result<()> {
        let mut chunks = tokens.chunks(self.batch.room()).peekable();
        while let Some(chunk) = chunks.next() {
            let outputs = if chunks.peek().is_none() { outputs } else { Outputs::None };
            let batch = self.batch.fill(chunk, self.position, outputs)?;
            // SAFETY: the context is alive, and only reads the batch during the call.
            let status = unsafe { sys::llama_decode(self.context.as_ptr(), *batch) };
            ensure!(status == 0, log::failure(&format!("evaluate tokens (status {status})")));
            self.position += batch.n_tokens;
            after(batch)?;
        }
        Ok(())
    }

    pub(crate) fn synchronize(&self) {
        // SAFETY: the context is alive.
        unsafe { sys::llama_synchronize(self.as_ptr()) }
    }

    pub(crate) fn last_logits(&self) -> Result<&[f32]> {
        self.logits(-1)
    }

    /// Waits for the device, and returns the logits of the latest batch's token at `index`.
    pub(crate) fn logits(&self, index: i32) -> Result<&[f32]> {
        self.synchronize();
        // SAFETY: a row of logits has one value per vocabulary entry, and stays valid until the next
        // decode, which needs the `self` that the slice borrows.
        unsafe {
            let logits = NonNull::new(sys::llama_get_logits_ith(self.as_ptr(), index))
                .ok_or_else(|| Failure::unsupported("this model gives no logits"))?;
            Ok(std::slice::from_raw_parts(logits.as_ptr(), self.vocabulary_size))
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: nothing uses the context after this.
        unsafe { sys::llama_free(self.context.as_ptr()) }
    }
}
