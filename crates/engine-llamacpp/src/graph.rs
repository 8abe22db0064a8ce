//! Reads a graph that llama.cpp has built and shared out between its devices, but not computed.
//!
//! This takes no memory and compiles no shader. The scheduler's callback would show the same, but
//! only on a graph that runs, and a context that has one waits for the device after every piece.

use std::collections::BTreeSet;
use std::ptr::NonNull;

use llama_cpp_sys_2 as sys;
use pocketbench_protocol::Share;

use crate::accelerator::Accelerator;
use crate::c_string::text;

const MULTIPLICATIONS: [sys::ggml_op; 3] =
    [sys::GGML_OP_MUL_MAT, sys::GGML_OP_MUL_MAT_ID, sys::GGML_OP_FLASH_ATTN_EXT];

#[derive(Default)]
pub(crate) struct Graph {
    /// Bytes, by where they are multiplied.
    pub(crate) weights: Share,
    /// Matrix multiplications, those of attention among them.
    pub(crate) multiplications: Share,
    pub(crate) flash_attention: bool,
    /// Of the caches of keys and values that it writes to.
    pub(crate) cache_types: BTreeSet<sys::ggml_type>,
}

/// A tensor that outlives the call that is given it.
#[derive(Clone, Copy)]
struct Tensor<'a>(&'a sys::ggml_tensor);

impl Graph {
    /// # Safety
    /// `graph` is the scheduler's latest.
    pub(crate) unsafe fn read(
        graph: NonNull<sys::ggml_cgraph>,
        device: Option<&Accelerator>,
    ) -> Self {
        let (mut read, graph) = (Self::default(), graph.as_ptr());
        // SAFETY: the caller's promise.
        let nodes = unsafe {
            (0..sys::ggml_graph_n_nodes(graph))
                .filter_map(|index| sys::ggml_graph_node(graph, index).as_ref().map(Tensor))
        };
        for node in nodes {
            read.flash_attention |= node.0.op == sys::GGML_OP_FLASH_ATTN_EXT;
            if node.0.op == sys::GGML_OP_SET_ROWS && is_kv_cache(&node.owner().name()) {
                read.cache_types.insert(node.owner().0.type_);
            }
            if let Some(device) = device.filter(|_| MULTIPLICATIONS.contains(&node.0.op)) {
                read.count(node, device);
            }
        }
        read
    }

    /// The scheduler doesn't show its choice, but the operands do: it copies one that lies elsewhere
    /// and names the copy after the backend, so one that it left alone lies where the node runs.
    fn count(&mut self, node: Tensor, device: &Accelerator) {
        let copied =
            node.sources().find_map(|source| copied_to(&source.name()).map(|to| to != "CPU"));
        let stored = || node.sources().find_map(Tensor::buffer).map(|buffer| device.holds(buffer));
        // A product of two results of one piece of the graph shows nothing.
        let Some(on_device) = copied.or_else(stored) else { return };
        let add = |share: &mut Share, amount: u64| {
            share.total += amount;
            share.on_device += if on_device { amount } else { 0 };
        };
        add(&mut self.multiplications, 1);
        if let Some(weight) = node.sources().next().filter(|source| source.is_weight()) {
            // SAFETY: the tensor is alive.
            add(&mut self.weights, unsafe { sys::ggml_nbytes(weight.0) } as u64);
        }
    }
}

impl Tensor<'_> {
    fn name(self) -> String {
        // SAFETY: ggml ends every name with NUL.
        unsafe { text(self.0.name.as_ptr()) }
    }

    fn sources(self) -> impl Iterator<Item = Self> {
        // SAFETY: a node's sources live as long as it does.
        self.0.src.iter().filter_map(|source| unsafe { source.as_ref() }.map(Self))
    }

    /// What it is a view of, or itself.
    fn owner(self) -> Self {
        // SAFETY: a view's source lives as long as it does.
        unsafe { self.0.view_src.as_ref() }.map_or(self, Self)
    }

    /// Only weights and caches have one before the graph runs.
    fn buffer(self) -> Option<NonNull<sys::ggml_backend_buffer>> {
        NonNull::new(self.owner().0.buffer)
    }

    fn is_weight(self) -> bool {
        let Some(buffer) = self.buffer() else {
            return copied_to(&self.name()).is_some() && self.name().contains(".weight");
        };
        // SAFETY: the buffer is alive.
        let usage = unsafe { sys::ggml_backend_buffer_get_usage(buffer.as_ptr()) };
        usage == sys::GGML_BACKEND_BUFFER_USAGE_WEIGHTS
    }
}

/// A copy is named `backend#tensor#number`.
fn copied_to(name: &str) -> Option<&str> {
    name.split_once('#').map(|(backend, _)| backend)
}

fn is_kv_cache(name: &str) -> bool {
    name.starts_with("cache_k_l") || name.starts_with("cache_v_l")
}

pub(crate) struct Graphs {
    pub(crate) decode: Graph,
    /// Of `batch` tokens, the most that are computed at once.
    pub(crate) prefill: Graph,
    pub(crate) batch: u32,
    /// How many pieces a decode step is cut into.
    pub(crate) decode_splits: Option<u32>,
}
