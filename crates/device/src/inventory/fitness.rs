//! Whether a device can run a runner at all. Each error gives the remedy, and this machine has none.

use anyhow::{Context, Result, bail, ensure};

use crate::Device;

/// Our own folder is tried if it is there: after `adb root`, the shell user may not own it.
const STORAGE_SCRIPT: &str = r##"exec 2>&1
folder=/data/local/tmp
[ ! -d $folder/pocketbench ] || folder=$folder/pocketbench
file=$folder/.pocketbench-check-$$
if mkdir -p $folder && echo "#!$(command -v sh)" >$file && echo 'echo runs' >>$file; then
chmod 755 $file && $file
else echo unwritable; fi
rm -f $file 2>/dev/null; true"##;

impl Device {
    /// Fails on a 32-bit system, and on a CPU that no runner is built for.
    pub fn check_architecture(&self) -> Result<()> {
        self.cross_target().map(drop)
    }

    /// Fails if Android is older than what runners would now be built for.
    pub fn check_api_level(&self) -> Result<()> {
        let Some(level) = self.api_level() else { return Ok(()) };
        let built = crate::sdk::api_level()?;
        ensure!(
            level >= built,
            "the device has API {level}, and runners built for API {built} may not load: \
             build them with ANDROID_API_LEVEL={level}"
        );
        Ok(())
    }

    /// Writes a small program where runners go, runs it and removes it.
    pub fn check_storage(&self) -> Result<()> {
        let Some(link) = self.link() else { return Ok(()) };
        let answer = link.shell(STORAGE_SCRIPT).context("cannot try /data/local/tmp")?;
        let cause =
            answer.lines().next().unwrap_or_default().rsplit(": ").next().unwrap_or_default();
        match answer.lines().last().map(str::trim) {
            Some("runs") => Ok(()),
            Some("unwritable") => bail!(
                "cannot write in /data/local/tmp ({cause}): free some space, or give the folder \
                 and its pocketbench folder back to the shell user"
            ),
            _ => bail!(
                "cannot run a program from /data/local/tmp ({cause}): mount it without noexec, or \
                 use a device whose policy allows that"
            ),
        }
    }
}
