//! The matrices that llama.cpp copies into an interleaved layout for its CPU kernels.

use crate::gguf::{Header, TensorSpec};

/// Each type that some CPU repacks, and the fewest rows that it interleaves. Arm with the dot product
/// takes all but Q2_K, which needs AVX-512. AVX2 takes Q4_0, Q4_K, IQ4_NL and MXFP4.
const REPACKED: [(&str, u64); 9] = [
    ("q4_0", 4),
    ("q8_0", 4),
    ("q1_0", 4),
    ("iq4_nl", 4),
    ("mxfp4", 4),
    ("q2_k", 8),
    ("q4_k", 8),
    ("q5_k", 8),
    ("q6_k", 8),
];

pub(super) fn bytes(header: &Header) -> u64 {
    super::sum(
        super::multiplied(header).filter(|spec| has_kernel(spec)).filter_map(TensorSpec::bytes),
    )
}

fn has_kernel(spec: &TensorSpec) -> bool {
    // The third dimension counts experts.
    let (&[_, rows] | &[_, rows, _]) = spec.dimensions.as_slice() else {
        return false;
    };
    let kind = spec.kind.name();
    REPACKED.iter().any(|&(name, group)| name == kind && rows.is_multiple_of(group))
}
