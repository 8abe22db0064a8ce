//! The backends of this build, and the provider behind each.

use std::ffi::CString;
use std::sync::Arc;

use anyhow::Result;
use pocketbench_protocol::{Backend, Failure, LoadSpec};

use crate::library::Library;
use crate::provider::{Provider, Source};
use crate::provider_api::Options;
use crate::qnn;

/// Those that this build offers.
pub(crate) fn backends() -> Result<Vec<Backend>> {
    let all =
        [("cpu", true), ("xnnpack", cfg!(feature = "xnnpack")), ("qnn", cfg!(feature = "qnn"))];
    all.into_iter().filter(|(_, built)| *built).map(|(name, _)| Ok(name.parse()?)).collect()
}
/// `None` for the `cpu` backend, which touches no provider.
pub(crate) fn start(library: &Library, spec: &LoadSpec) -> Result<Option<Provider>> {
    Ok(match spec.backend.as_str() {
        "cpu" => None,
        "xnnpack" => Some(xnnpack(library, spec.threads)?),
        "qnn" => Some(qnn::start(library, &qnn::folder()?)?),
        other => Err(Failure::unsupported(format!("ort has no {other} backend")))?,
    })
}

fn xnnpack(library: &Library, threads: u32) -> Result<Provider> {
    Ok(Provider {
        api: library.provider_api()?,
        name: "XnnpackExecutionProvider",
        device: "CPU (XNNPACK)".into(),
        emulated: false,
        needs_fixed_shapes: false,
        takes: "it takes only MatMul and Gemm with constant float weights, so give it an \
                    unquantised ONNX export",
        source: Source::BuiltIn(c"XNNPACK"),
        options: Options(vec![(c"intra_op_num_threads", CString::new(threads.to_string())?)]),
        // XNNPACK has a pool of its own. The runtime's still runs attention, and must give its
        // cores back between operators.
        session_entries: &[("session.intra_op.allow_spinning", "0")],
        complaints: Arc::default(),
    })
}
