//! Reads `dumpsys thermalservice`.

use super::zones::{is_limit, plausible};

/// `android.os.Temperature`'s types.
const CPU: i32 = 0;
const GPU: i32 = 1;
const SKIN: i32 = 3;
const NPU: i32 = 9;
const TPU: i32 = 10;

/// Android's last status: shutdown.
const HIGHEST_STATUS: u8 = 6;

#[derive(Debug, Default, PartialEq)]
pub(super) struct ThermalService {
    pub status: Option<u8>,
    pub cpu_temp_c: Option<f64>,
    pub skin_temp_c: Option<f64>,
    pub gpu_temp_c: Option<f64>,
    pub npu_temp_c: Option<f64>,
}

impl ThermalService {
    pub(super) fn parse(text: &str) -> Self {
        let lines = || text.lines().map(str::trim);
        let value = |key| lines().find_map(|line| line.strip_prefix(key)).map(str::trim);
        // Without a HAL the status stays 0, and an override is whatever someone set.
        let real =
            value("HAL Ready:") != Some("false") && value("IsStatusOverride:") != Some("true");
        let status = value("Thermal Status:").and_then(|status| status.parse().ok());

        // The cached block that comes before this one can be hours old.
        let current = lines().skip_while(|line| !line.starts_with("Current temperatures from HAL"));
        let sensors: Vec<_> =
            current.skip(1).take_while(|line| !line.ends_with(':')).filter_map(sensor).collect();
        // Older Samsungs count the types from 1.
        let shifted =
            value("Sdhms connected").is_some() && sensors.iter().all(|sensor| sensor.0 != CPU);
        let hottest = |kind: i32| {
            let of_kind = sensors.iter().filter(|sensor| sensor.0 == kind + i32::from(shifted));
            of_kind.filter_map(|sensor| plausible(sensor.1)).reduce(f64::max)
        };
        Self {
            status: status.filter(|&status| real && status <= HIGHEST_STATUS),
            cpu_temp_c: hottest(CPU),
            skin_temp_c: hottest(SKIN),
            gpu_temp_c: hottest(GPU),
            npu_temp_c: hottest(NPU).or(hottest(TPU)),
        }
    }
}

/// The type and value in `Temperature{mValue=31.5, mType=0, mName=BIG, mStatus=0}`.
fn sensor(line: &str) -> Option<(i32, f64)> {
    let fields = line.strip_prefix("Temperature{")?.strip_suffix('}')?;
    let field = |key| fields.split(',').find_map(|field| field.trim().strip_prefix(key));
    if field("mName=").is_some_and(is_limit) {
        return None;
    }
    // Java's floats print as 27.000002.
    let value = (field("mValue=")?.parse::<f64>().ok()? * 1000.0).round() / 1000.0;
    Some((field("mType=")?.parse().ok()?, value))
}
