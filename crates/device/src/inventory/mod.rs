//! What a device has beyond its profile, and the state that it is in.

mod fitness;
mod libraries;

use anyhow::{Context, Result};
pub use libraries::DriverLibrary;
use pocketbench_protocol::Bytes;

use crate::adb::Link;
use crate::sections::{Sections, proc_size};
use crate::vitals::{Depth, Sensors, Vitals};
use crate::{Device, storage};

/// The kernel's own figure is the fallback, as an emulator can show programs another.
const PAGE_SCRIPT: &str = "echo; echo '@@ page'; getconf PAGE_SIZE
echo; echo '@@ kernel page'; grep -m 1 KernelPageSize /proc/self/smaps";

/// A look at a device, in two adb calls that change nothing on it.
#[derive(Clone, Debug)]
pub struct Inventory {
    /// `None` if the device is not Android.
    pub api_level: Option<u32>,
    pub page_bytes: Option<Bytes>,
    /// Where runners and models are pushed.
    pub free_bytes: Option<Bytes>,
    /// That a library is there does not show that an engine can use it.
    pub libraries: Vec<DriverLibrary>,
    pub vitals: Vitals,
    /// If not, any CPU temperature comes from Android's thermal service.
    pub has_cpu_zones: bool,
    /// Where the battery's current is read, or why it can't be.
    pub gauge: Result<&'static str, String>,
}

impl Device {
    /// `None` for this machine.
    pub fn inventory(&self) -> Result<Option<Inventory>> {
        let Some(link) = self.link() else { return Ok(None) };
        let inventory = take(link, self.api_level());
        inventory.map(Some).with_context(|| format!("cannot read the state of '{}'", link.serial()))
    }
}

fn take(link: &Link, api_level: Option<u32>) -> Result<Inventory> {
    let own = [PAGE_SCRIPT, storage::SCRIPT, &libraries::script()].join("\n");
    let survey = link.shell(&format!("{{\n{own}\n}} 2>/dev/null\n{}", Sensors::survey_script()))?;
    let (sections, mut sensors) = (Sections::parse(&survey), Sensors::from_survey(&survey));
    link.warn_of(sensors.note_hangs(&survey));
    let reading = link.shell(&sensors.script(Depth::Full))?;
    link.warn_of(sensors.note_hangs(&reading));
    Ok(Inventory {
        api_level,
        page_bytes: page_size(sections.text("page"), sections.text("kernel page")),
        free_bytes: storage::from_df(sections.text("df"))
            .or_else(|| storage::from_stat(sections.text("stat"))),
        libraries: libraries::parse(sections.text("libraries")),
        vitals: sensors.parse(&reading),
        has_cpu_zones: sensors.has_cpu_zones(),
        gauge: sensors.gauge(),
    })
}

fn page_size(getconf: &str, smaps: &str) -> Option<Bytes> {
    getconf.trim().parse().ok().map(Bytes).or_else(|| proc_size(smaps, "KernelPageSize"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_size_is_what_programs_see_or_else_the_kernels() {
        assert_eq!(page_size("16384\r\n", "KernelPageSize:  4 kB\n"), Some(Bytes(16384)));
        assert_eq!(page_size("", "KernelPageSize:  4 kB\n"), Some(Bytes(4096)));
        assert_eq!(page_size("", ""), None);
    }
}
