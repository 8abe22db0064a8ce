//! The outputs here are made up, in the shapes that the tools' sources write.
#![allow(clippy::unwrap_used, clippy::panic)]

mod bundles;
mod calls;
mod outputs;
mod reading;
