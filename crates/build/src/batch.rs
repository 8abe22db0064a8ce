//! Builds several runners. All are checked and fetched before the first is compiled, so that no
//! fault waits behind half an hour's work, and one that fails doesn't stop the others.

use std::path::PathBuf;
use std::thread;

use anyhow::Result;
use itertools::Itertools;
use log::{info, warn};

use crate::{Builder, Order};

/// Beyond this, a build waits for its longest crate.
const USEFUL_CORES: usize = 8;

impl Builder {
    /// Each runner's folder, in their order. A runner is compiled when its item is taken.
    pub fn build<'a>(
        &'a self,
        orders: impl IntoIterator<Item = Order<'a>>,
    ) -> impl Iterator<Item = Result<PathBuf>> {
        let runners = orders.into_iter().map(|order| (order, self.prepare(order))).collect_vec();
        let new =
            runners.iter().flat_map(|(_, ready)| ready).filter(|ready| ready.order.is_lacking());
        let new = new.unique_by(|ready| ready.order.to_string()).collect_vec();
        if !new.is_empty() {
            for (order, ready) in &runners {
                if let Err(cause) = ready {
                    warn!("{order} won't be built: {cause:#}");
                }
            }
        }
        if new.len() > 1 {
            let names = new.iter().map(|ready| ready.order).join(", ");
            info!("Building {names}{}", time(new.iter().map(|ready| ready.minutes).sum()));
        }
        runners.into_iter().map(|(order, ready)| {
            let ready = ready?;
            if order.is_lacking() {
                info!("Compiling {order}{}", time(ready.minutes));
            }
            self.compile(&ready)
        })
    }
}

/// For work that takes so many `minutes` on two cores.
fn time(minutes: Option<u32>) -> String {
    let cores = thread::available_parallelism().map_or(2, usize::from).min(USEFUL_CORES);
    let here = minutes.map(|minutes| (2 * minutes as usize).div_ceil(cores));
    here.map(|minutes| format!(": about {minutes} min the first time")).unwrap_or_default()
}
