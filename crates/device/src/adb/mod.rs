//! Drives the user's own `adb`, whose server already holds their keys and pairings.

mod call;
mod devices;
pub(crate) mod forward;
mod install;
mod link;
mod places;
mod program;
pub(crate) mod seal;
mod shell;
mod survey;

use call::call;
pub(crate) use devices::AdbEntry;
pub use devices::State;
pub use forward::Forward;
pub(crate) use install::{Parcel, check_room, our_patterns};
pub(crate) use link::{Link, TRANSPORT_MARK, Transport};
pub(crate) use places::{PID_FILE, ROOT, SCRATCH, quote};
pub(crate) use program::Adb;
pub(crate) use shell::Shell;
