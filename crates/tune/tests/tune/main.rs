//! The search, on scripted devices.
#![allow(clippy::unwrap_used, clippy::panic)]

mod acceptance;
mod crossing;
mod device;
mod journal;
mod landscape;
mod rules;
