//! How fast the GPU and the NPU may run. Most makers deny the shell all of this.

use crate::sections::Sections;

/// Adreno's own files, those that Qualcomm and Samsung add, and any other GPU's: a pattern of folders,
/// the present limit, and the list of all clocks in the same unit. A Pixel's `scaling_max_freq` is not
/// among them, as it leaves out the thermal limit.
const CLOCK_FILES: [(&str, &str); 3] = [
    ("/sys/class/kgsl/kgsl-3d0", "max_gpuclk gpu_available_frequencies"),
    ("/sys/kernel/gpu", "gpu_max_clock gpu_freq_table"),
    ("/sys/class/devfreq/*mali* /sys/class/devfreq/*gpu*", "max_freq available_frequencies"),
];

const COOLER_FILES: &str = "cur_state max_state";
/// In the names of the kernel's cooling devices.
const GPU_COOLERS: &str = "gpu kgsl mali";
const NPU_COOLERS: &str = "cdsp npu tpu";

/// One reading of a GPU or an NPU.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AcceleratorHeat {
    /// Its hottest sensor's.
    pub temp_c: Option<f64>,
    /// The highest clock allowed, as a share of the hardware's. Where only a cooling device can be
    /// read, the share of its steps that are allowed.
    pub cap: Option<f64>,
}

/// Where an accelerator's cap is read.
#[derive(Clone, Debug)]
pub(super) struct CapSource {
    pub folders: Vec<String>,
    pub files: &'static str,
}

pub(super) fn survey_lines() -> String {
    let clocks = CLOCK_FILES.iter().enumerate().map(|(kind, (folders, files))| {
        format!("echo; echo '@@ gpu {kind}'\nfor pb_each in {folders}; do pb_row \"$pb_each\" {files}; done\n")
    });
    clocks.collect::<String>()
        + "echo; echo '@@ coolers'\nfor pb_each in /sys/class/thermal/cooling_device*; do \
           pb_row \"$pb_each\" type cur_state max_state; done\n"
}

impl CapSource {
    /// The GPU's and the NPU's, from the output of [`survey_lines`].
    pub(super) fn choose(survey: &Sections) -> [Self; 2] {
        let coolers = |words: &str| {
            let rows = survey.rows::<4>("coolers").into_iter().filter(|[_, name, state, last]| {
                let name = name.to_ascii_lowercase();
                words.split(' ').any(|word| name.contains(word)) && by_steps(state, last).is_some()
            });
            Self { folders: rows.map(|[folder, ..]| folder.into()).collect(), files: COOLER_FILES }
        };
        let clocks = CLOCK_FILES.iter().enumerate().find_map(|(kind, (_, files))| {
            let rows = survey.rows::<3>(&format!("gpu {kind}"));
            let [folder, ..] = rows.iter().find(|[_, cap, all]| by_clock(cap, all).is_some())?;
            Some(Self { folders: vec![(*folder).into()], files })
        });
        [clocks.unwrap_or_else(|| coolers(GPU_COOLERS)), coolers(NPU_COOLERS)]
    }

    /// From a row of its files for each of its folders.
    pub(super) fn read(&self, rows: &[[&str; 3]]) -> Option<f64> {
        let share = if self.files == COOLER_FILES { by_steps } else { by_clock };
        rows.iter().filter_map(|[_, now, range]| share(now, range)).reduce(f64::min)
    }
}

fn by_clock(cap: &str, all: &str) -> Option<f64> {
    let clock = |text: &str| text.parse::<u64>().ok().filter(|&clock| clock > 0);
    let top = all.split_whitespace().filter_map(clock).max()?;
    Some((clock(cap)? as f64 / top as f64).min(1.0))
}

/// State 0 holds nothing back, and the last leaves only the lowest step.
fn by_steps(state: &str, last: &str) -> Option<f64> {
    let (state, last) = (state.parse::<u16>().ok()?, last.parse::<u16>().ok()?);
    (last > 0 && state <= last).then(|| 1.0 - f64::from(state) / (f64::from(last) + 1.0))
}
