//! A phone as three stores of heat, which its own work fills: the cores, the board and the body.

use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use pocketbench_device::{Clock, Vitals};
use pocketbench_manifest::Processor;
use pocketbench_results::Heat;

use super::profiles::{Profile, Quirk};
use crate::managed::cooling::{Delay, Subject};
use crate::managed::state::{Load, State};

const STEP_S: f64 = 0.25;
/// Three calls of `dumpsys`.
const READING: (f64, f64) = (0.5, 1.5);
const IDLE_WATTS: f64 = 0.3;
/// Degrees above the body for each watt, and the seconds that it takes to get there.
const CORES: (f64, f64) = (5.0, 1.0);
const BOARD: (f64, f64) = (2.5, 25.0);
const BATTERY_LAG_S: f64 = 120.0;
/// A maker's step is left this far below where it was entered.
const HYSTERESIS_C: f64 = 2.0;

#[derive(Clone)]
pub(super) struct Phone {
    profile: Profile,
    rng: Rng,
    pub seconds: f64,
    room_c: f64,
    body_c: f64,
    battery_c: f64,
    /// Above the body.
    board_c: f64,
    cores_c: f64,
    joules_per_degree: f64,
    degrees_per_watt: f64,
    full_watts: f64,
    /// How many of the maker's steps are in force.
    steps: usize,
    /// Its work has taken it up a step.
    pub has_stepped: bool,
    is_busy: bool,
    /// Where in its period a quirk begins.
    phase: f64,
}

impl Phone {
    /// About 200 g, which reach 45 °C at a steady 4.5 W in a room of 25 °C. Each seed is another phone.
    pub(super) fn new(profile: Profile, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut about = |value: f64, spread: f64| value + spread * (2.0 * rng.f64() - 1.0);
        let (degrees_per_watt, offset) = (about(4.5, 0.7), about(0.0, 0.8));
        let body_c = profile.start_c + offset;
        Self {
            room_c: profile.rest_c + offset - IDLE_WATTS * degrees_per_watt,
            joules_per_degree: about(150.0, 30.0),
            full_watts: about(6.0, 1.0),
            phase: about(0.5, 0.5),
            steps: profile.steps.iter().filter(|(from, _)| body_c >= *from).count(),
            seconds: 0.0,
            battery_c: body_c,
            board_c: 0.0,
            cores_c: 0.0,
            has_stepped: false,
            is_busy: false,
            profile,
            rng,
            body_c,
            degrees_per_watt,
        }
    }

    /// Of the cores that the work is on.
    fn cap(&self) -> f64 {
        let time = |period: f64| (self.seconds + self.phase * period) % period;
        let standing = match self.profile.quirk {
            Quirk::Flickers { to, every_s } if time(2.0 * every_s) < every_s => to,
            Quirk::Lifts { for_s, every_s } if time(every_s) < for_s => 1.0,
            Quirk::DipsUnderLoad(to) if self.is_busy => to,
            _ => self.profile.standing_cap,
        };
        self.profile.steps[..self.steps].iter().fold(standing, |cap, step| cap.min(step.1))
    }

    /// Decoding waits for memory too, so it loses a little less than the clock does.
    pub(super) fn speed(&self) -> f64 {
        self.cap().powf(0.85)
    }

    fn step(&mut self, watts: f64) {
        let shed = (self.body_c - self.room_c) / self.degrees_per_watt;
        self.body_c += (watts - shed) * STEP_S / self.joules_per_degree;
        for (rise, (per_watt, seconds)) in [(&mut self.cores_c, CORES), (&mut self.board_c, BOARD)]
        {
            *rise += (watts * per_watt - *rise) * STEP_S / seconds;
        }
        self.battery_c += (self.body_c - self.battery_c) * STEP_S / BATTERY_LAG_S;
        let steps = self.profile.steps;
        if steps.get(self.steps).is_some_and(|(from, _)| self.body_c >= *from) {
            (self.steps, self.has_stepped) = (self.steps + 1, true);
        } else if self.steps > 0 && self.body_c < steps[self.steps - 1].0 - HYSTERESIS_C {
            self.steps -= 1;
        }
        self.seconds += STEP_S;
    }

    pub(super) fn idle_until(&mut self, seconds: f64) {
        self.is_busy = false;
        while self.seconds < seconds {
            self.step(IDLE_WATTS);
        }
    }

    /// Does what takes `seconds` at full clocks, and calls `each_step` on the way.
    pub(super) fn work(&mut self, mut seconds: f64, mut each_step: impl FnMut(&mut Self)) {
        self.is_busy = true;
        while seconds > 0.0 {
            seconds -= self.speed() * STEP_S;
            // Voltage falls with the clock.
            self.step(self.full_watts * (0.15 + 0.85 * self.cap().powf(2.5)));
            each_step(self);
        }
        self.is_busy = false;
    }

    /// As the shell sees it: noisy, rounded, and with no status unless the reading is `full`.
    pub(super) fn sense(&mut self, full: bool) -> (Duration, State) {
        let mut noise = |size: f64| size * (2.0 * self.rng.f64() - 1.0);
        let heat = Heat {
            cpu_temp_c: Some(self.body_c + self.board_c + self.cores_c + noise(1.5)),
            skin_temp_c: Some(((self.body_c + noise(0.06)) * 10.0).round() / 10.0)
                .filter(|_| self.profile.quirk != Quirk::HidesSkin),
            battery_temp_c: full.then(|| (self.battery_c * 10.0).round() / 10.0),
            thermal_status: full
                .then(|| [39.0, 43.0, 45.0].partition_point(|&from| self.body_c >= from) as u8),
            ..Heat::default()
        };
        let little = if let Quirk::CapsLittleCores(to) = self.profile.quirk { to } else { 1.0 };
        let clusters =
            [(0..3, 2.0e6, little), (3..7, 2.8e6, self.cap()), (7..8, 3.2e6, self.cap())];
        let clocks = clusters.map(|(cpus, top, cap)| Clock {
            cpus: cpus.collect(),
            max_khz: Some(top as u64),
            cap_khz: Some((top * cap) as u64).filter(|_| self.profile.quirk != Quirk::HidesCaps),
        });
        let vitals = Vitals { heat, clocks: clocks.into(), ..Vitals::default() };
        let load = Load { processor: Processor::Cpu, cpus: Vec::new(), threads: Some(4) };
        (Duration::from_secs_f64(self.seconds), State::new(&vitals, &load, &[]))
    }
}

impl Subject for Phone {
    fn read(&mut self) -> Result<(Duration, State)> {
        let (seconds, watts) = READING;
        let reading = self.sense(true);
        (0..(seconds / STEP_S) as u32).for_each(|_| self.step(watts));
        Ok(reading)
    }

    fn pause(&mut self, span: Duration, _: &Delay) -> Result<()> {
        self.idle_until(self.seconds + span.as_secs_f64());
        Ok(())
    }
}
