//! Gets runners built: from a checkout, or from the source that is built in, for whatever a device is.

mod batch;
mod builder;
mod cargo;
mod contents;
mod elf;
mod ndk;
mod order;
mod prebuilt;
mod recipe;
mod source;
mod stage;
mod supply;
mod target;
mod toolchain;

pub use builder::{Builder, android_toolchain};
pub use order::{Destination, Order};
pub use source::BuiltInSource;
pub use supply::{NeededRunner, Runners};
pub use target::BuildTarget;
