//! ONNX models for the ONNX Runtime engine, which is not itself linked here.
//!
//! [`derive`] makes one from a GGUF, so that every engine runs the same numbers. [`Export`] opens one
//! that the user made.

mod derive;
mod export;
mod files;
mod proto;

pub use derive::{derive, requantised_gguf};
pub use export::Export;
