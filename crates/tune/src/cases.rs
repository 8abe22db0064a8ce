//! The cases of every round, and what measuring energy asks of them and of the device.

use anyhow::{Result, anyhow, bail};
use pocketbench_device::Inventory;
use pocketbench_models::Model;

use crate::Goal;

/// A third of the work of `run`'s cases, so that a budget goes further. Two lengths place a crossing.
const PROMPT_TOKENS: [u32; 2] = [64, 256];
pub const GEN_TOKENS: u32 = 48;

/// A gauge lags by 2 s or more, and then needs several readings.
const GAUGE_SECONDS: f64 = 6.0;
/// Each token reads all the weights, and the best phones' memory gives about this many bytes a second.
const FASTEST_BYTES_PER_SECOND: f64 = 70e9;
/// A small model is held back by each token's fixed costs instead.
const FASTEST_TOKENS_PER_SECOND: f64 = 250.0;

/// For when no prompts are given.
pub fn prompt_tokens(goal: Goal) -> &'static [u32] {
    if goal == Goal::Energy { &PROMPT_TOKENS[..1] } else { &PROMPT_TOKENS }
}

/// Enough for the gauge, after a prompt of up to `longest` tokens.
pub fn gen_tokens_for_energy(model: &Model, longest: u32) -> u32 {
    let fastest = FASTEST_BYTES_PER_SECOND / model.info.bytes.unwrap_or_default().0 as f64;
    let wanted = (GAUGE_SECONDS * fastest.min(FASTEST_TOKENS_PER_SECOND)).ceil() as u32;
    let room = model.trained_context.unwrap_or(u32::MAX).saturating_sub(longest);
    wanted.min(room).max(GEN_TOKENS)
}

/// `inventory` is `None` for the host.
pub fn require_gauge(inventory: Option<&Inventory>) -> Result<()> {
    let refusal = |reason: &str| anyhow!("can't tune for energy: {reason}");
    let inventory = inventory.ok_or_else(|| {
        refusal("only an adb device's battery gauge is read: name a phone with --device")
    })?;
    inventory.gauge.as_ref().map_err(|reason| refusal(reason))?;
    match inventory.vitals.power.plugged {
        Some(false) => Ok(()),
        Some(true) => bail!(refusal("the device is plugged in: unplug it, and use wireless adb")),
        None => bail!(refusal("the device doesn't say whether it is plugged in: use another goal")),
    }
}
