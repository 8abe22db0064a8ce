//! Vendors' tools and servers, in the same run as the runners.

mod servers;
mod tools;
