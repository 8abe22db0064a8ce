//! The engines, backends and settings that every device has.

use anyhow::Result;
use pocketbench_measure::{ManagedDevice, Preparer};
use pocketbench_protocol::{Backend, Engine, KvType, Settings};

pub struct Offer {
    pub(crate) engine: Engine,
    pub(crate) backend: Backend,
    /// Settings and a CPU variant. The first leaves all to the engine, and each other changes one thing.
    pub(crate) variations: Vec<(Settings, Option<String>)>,
}

impl Offer {
    /// Each of `engines` on each backend that it has a runner for.
    pub fn all(
        engines: &[Engine],
        preparer: &Preparer,
        devices: &mut [ManagedDevice],
    ) -> Result<Vec<Self>> {
        let mut offers = Vec::new();
        for engine in engines {
            for backend in on_all(devices, |device| preparer.backends_of(engine, device))? {
                let variants = match backend.is_cpu() {
                    true => on_all(devices, |device| preparer.other_variants(engine, device))?,
                    false => Vec::new(),
                };
                let settings = [Settings::default()].into_iter().chain(Self::settings_of(engine));
                let variants = variants.into_iter().map(|name| (Settings::default(), Some(name)));
                let variations =
                    settings.map(|settings| (settings, None)).chain(variants).collect();
                offers.push(Self { engine: engine.clone(), backend, variations });
            }
        }
        Ok(offers)
    }

    /// Those that are tried beside its own choices. Only its first load tells what an outside runner takes.
    pub fn settings_of(engine: &Engine) -> Vec<Settings> {
        let Some(manifest) = pocketbench_manifest::of(engine) else {
            let attention = |on| Settings { flash_attention: Some(on), ..Settings::default() };
            let cache = Settings { kv_type: Some(KvType::Q8_0), ..Settings::default() };
            return vec![attention(true), attention(false), cache];
        };
        manifest.variations.iter().map(|variation| variation.settings.clone()).collect()
    }
}

fn on_all<T: PartialEq>(
    devices: &mut [ManagedDevice],
    of: impl Fn(&mut ManagedDevice) -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    let lists = devices.iter_mut().map(of).collect::<Result<Vec<_>>>()?;
    let shared =
        |all: Vec<T>, own: Vec<T>| all.into_iter().filter(|item| own.contains(item)).collect();
    Ok(lists.into_iter().reduce(shared).unwrap_or_default())
}
