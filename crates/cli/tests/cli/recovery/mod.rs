//! Faults that a run on a phone must survive, each played against the virtual phone.

mod audit;
mod background;
mod changing;
mod cleaning;
mod connection;
mod disks;
mod dying;
mod locking;
mod phones;
mod proving;
mod pushing;
mod reaching;
mod resuming;
mod rig;
mod sharing;
mod soak;
mod stopping;
mod suspending;
mod toy;
mod twins;
