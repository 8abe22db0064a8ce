//! How phones are reported to behave. The temperatures at which caps come, and the standing caps, are
//! from makers' published configurations and others' readings. The depth of each step is our guess.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quirk {
    None,
    /// Between its standing cap and this, as by which app is in front.
    Flickers {
        to: f64,
        every_s: f64,
    },
    /// Its standing cap is gone for a moment, as at a touch.
    Lifts {
        for_s: f64,
        every_s: f64,
    },
    DipsUnderLoad(f64),
    CapsLittleCores(f64),
    /// The shell may not read cpufreq.
    HidesCaps,
    /// Its only body sensor is the battery's, which lags.
    HidesSkin,
}

#[derive(Clone, Copy)]
pub(super) struct Profile {
    pub name: &'static str,
    /// Left alone, it would stay as it is.
    pub is_steady: bool,
    /// The body's when the run begins, and where it tends to with no work, with any charger.
    pub start_c: f64,
    pub rest_c: f64,
    pub standing_cap: f64,
    /// From this temperature of the skin, this cap.
    pub steps: &'static [(f64, f64)],
    pub quirk: Quirk,
}

/// The Pixel 9 begins at 37 °C.
const FROM_37: &[(f64, f64)] = &[(37.0, 0.85), (39.0, 0.7), (41.0, 0.55), (43.0, 0.4)];
/// Xiaomi's normal mode holds 2.57 of 2.8 GHz from 25 °C.
const FROM_25: &[(f64, f64)] = &[(25.0, 0.92), (37.0, 0.8), (39.0, 0.68), (41.0, 0.55)];
/// For a phone whose maker caps it at all times, and so has room to spare.
const FROM_42: &[(f64, f64)] = &[(42.0, 0.5), (44.0, 0.4)];

const COOL: Profile = Profile {
    name: "cool",
    is_steady: true,
    start_c: 26.0,
    rest_c: 26.0,
    standing_cap: 1.0,
    steps: FROM_37,
    quirk: Quirk::None,
};

/// OxygenOS allows 2.19 of 3.32 GHz.
const STANDING: Profile =
    Profile { name: "standing cap", standing_cap: 0.66, steps: FROM_42, ..COOL };

const UNSTEADY: Profile = Profile { is_steady: false, ..COOL };

pub(super) const PROFILES: [Profile; 16] = [
    COOL,
    STANDING,
    Profile {
        name: "standing cap alone, 37 °C",
        start_c: 37.0,
        rest_c: 37.0,
        steps: &[],
        ..STANDING
    },
    Profile { name: "standing cap, 37 °C on USB", start_c: 37.0, rest_c: 37.0, ..STANDING },
    Profile { name: "a dip of 2% under load", quirk: Quirk::DipsUnderLoad(0.98), ..COOL },
    Profile { name: "unused cores capped", quirk: Quirk::CapsLittleCores(0.5), ..COOL },
    Profile {
        name: "steps from 25 °C, at 27 °C",
        start_c: 27.0,
        rest_c: 27.0,
        steps: FROM_25,
        ..COOL
    },
    Profile {
        name: "steps from 25 °C, at 23 °C",
        start_c: 23.0,
        rest_c: 23.0,
        steps: FROM_25,
        ..UNSTEADY
    },
    Profile { name: "steps from 37 °C, 32 °C on USB", start_c: 32.0, rest_c: 32.0, ..COOL },
    Profile { name: "a charger, from 31 to 38 °C", start_c: 31.0, rest_c: 38.0, ..UNSTEADY },
    Profile { name: "41 °C after a game", start_c: 41.0, ..UNSTEADY },
    Profile {
        name: "a cap that flickers",
        is_steady: false,
        quirk: Quirk::Flickers { to: 0.57, every_s: 40.0 },
        ..STANDING
    },
    Profile {
        name: "a cap that lifts for 3 s",
        is_steady: false,
        quirk: Quirk::Lifts { for_s: 3.0, every_s: 150.0 },
        ..STANDING
    },
    Profile {
        name: "caps hidden",
        start_c: 30.0,
        rest_c: 30.0,
        quirk: Quirk::HidesCaps,
        ..UNSTEADY
    },
    Profile {
        name: "caps hidden, 41 °C after a game",
        start_c: 41.0,
        quirk: Quirk::HidesCaps,
        ..UNSTEADY
    },
    Profile {
        name: "no skin sensor",
        start_c: 30.0,
        rest_c: 30.0,
        quirk: Quirk::HidesSkin,
        ..UNSTEADY
    },
];
