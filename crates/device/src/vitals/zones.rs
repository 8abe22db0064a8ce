//! Chooses among the kernel's thermal zones, many of which are not temperatures at all.

/// Sensors that are off, absent or shorted read 0, -40, -274, 125 and the like. A chip shuts down
/// before it reaches the top of this range, and a working one is above freezing.
const PLAUSIBLE_C: std::ops::Range<f64> = 0.001..125.0;

/// What a skin zone with no thermistor behind it reads for ever.
const STUCK_SKIN: &str = "27000";

/// Tensor's and Exynos's clusters, MediaTek's chip, and Linux boards'.
const CPU_NAMES: &str = "big mid little midh midl big_mid mngs apollo mtktscpu soc_max \
    soc-thermal soc_thermal x86_pkg_temp";

/// As in Qualcomm's `cpu-1-0-usr`, `cpuss-0` and `apc1-cpu0-usr`, MediaTek's `cpu_big1`, and
/// boards' `cpu-thermal`, `cluster0-thermal` and `bigcore0-thermal`.
const CPU_PREFIXES: &str = "cpu apc0-cpu apc1-cpu cluster bigcore littlecore";

/// Zones with these in their names hold a threshold or a current, such as `cpu-hw-trip-0`.
const LIMIT_WORDS: &str = "trip limit lvl lowf lmh bcl ocp";

/// Qualcomm's, MediaTek's, Tensor's and Exynos's.
const GPU_PREFIXES: &str = "gpu g3d";
const NPU_PREFIXES: &str = "nsp npu tpu apu";

/// What makers themselves go by, best first. Of several on one line, the hottest counts. Others with
/// `skin` in their names are the modem's or the charger's.
const SKIN_NAMES: [&str; 7] = [
    "virtual-skin",
    // OPPO, OnePlus, realme and Huawei.
    "shell_front shell_frame shell_back",
    // vivo.
    "tz_shell",
    // Lenovo and Motorola.
    "front_temp back_temp",
    // MediaTek's reference design.
    "vtskin-max",
    "skin skin-therm",
    "skin-msm-therm msm-skin-therm",
];

/// Thermistors on the board, which stand for the skin in Qualcomm's and MediaTek's own software. A
/// maker that works out a better figure gives it to the thermal service.
const BOARD_NAMES: [&str; 5] = [
    "skin_therm case_therm",
    "quiet-therm quiet_therm",
    "xo-therm xo_therm",
    "sys-therm-0",
    "ap_ntc mtktsap",
];

/// The folders of each part's zones.
#[derive(Clone, Debug, Default)]
pub(super) struct Zones {
    pub cpu: Vec<String>,
    pub gpu: Vec<String>,
    pub npu: Vec<String>,
    pub skin: Vec<String>,
}

impl Zones {
    /// From rows of each zone's folder, `type` and `temp`.
    pub(super) fn choose(rows: &[[&str; 3]], service_has_skin: bool) -> Self {
        let working: Vec<_> = rows
            .iter()
            .filter(|[_, name, temp]| celsius(temp).is_some() && !is_limit(name))
            .map(|[folder, name, temp]| (*folder, name.to_ascii_lowercase(), *temp))
            .collect();
        // Qualcomm lists each sensor twice, and once is enough for a timed case to pay for.
        let is_twin = |name: &str| {
            let stem = name.strip_suffix("-step");
            stem.is_some() && working.iter().any(|(_, other, _)| other.strip_suffix("-usr") == stem)
        };
        let folders = |wanted: &dyn Fn(&str, &str) -> bool| -> Vec<String> {
            let zones =
                working.iter().filter(|(_, name, temp)| wanted(name, temp) && !is_twin(name));
            zones.map(|(folder, ..)| (*folder).into()).collect()
        };
        let board = BOARD_NAMES.into_iter().filter(|_| !service_has_skin);
        let mut skins = SKIN_NAMES.into_iter().chain(board).map(|names| {
            folders(&|name, temp| {
                is_among(name.trim_end_matches("-usr").trim_end_matches("-adc"), names)
                    && temp != STUCK_SKIN
            })
        });
        Self {
            cpu: folders(&|name, _| is_among(name, CPU_NAMES) || starts_with(name, CPU_PREFIXES)),
            gpu: folders(&|name, _| starts_with(name, GPU_PREFIXES)),
            npu: folders(&|name, _| starts_with(name, NPU_PREFIXES)),
            skin: skins.find(|folders| !folders.is_empty()).unwrap_or_default(),
        }
    }
}

/// From rows of each zone's folder and `temp`.
pub(super) fn hottest(rows: &[[&str; 2]]) -> Option<f64> {
    rows.iter().filter_map(|[_, temp]| celsius(temp)).reduce(f64::max)
}

pub(super) fn plausible(celsius: f64) -> Option<f64> {
    PLAUSIBLE_C.contains(&celsius).then_some(celsius)
}

pub(super) fn is_limit(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    LIMIT_WORDS.split(' ').any(|word| name.contains(word))
}

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|known| name == known)
}

fn starts_with(name: &str, prefixes: &str) -> bool {
    prefixes.split(' ').any(|prefix| name.starts_with(prefix))
}

/// The kernel's unit is the millidegree, but some drivers give whole degrees.
fn celsius(temp: &str) -> Option<f64> {
    let raw = f64::from(temp.parse::<i32>().ok()?);
    plausible(if raw >= 1000.0 { raw / 1000.0 } else { raw })
}
