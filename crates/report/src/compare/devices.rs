//! Which of the old devices is which of the new ones.

use anyhow::{Result, ensure};
use pocketbench_results::{DeviceProfile, Summary, repeats};

use crate::page::devices::{heading, told_apart};

/// A device that only one side has has no rows on the other.
pub(super) struct DevicePair<'a> {
    pub name: String,
    pub old: Vec<&'a Summary>,
    pub new: Vec<&'a Summary>,
    pub unlike: bool,
    pub notes: Vec<String>,
}

type Likeness<'a> = &'a dyn Fn(&DeviceProfile, &DeviceProfile) -> bool;

/// Ids are salted for each installation, so two machines of one model are taken for one device,
/// unless a side has several of that model.
pub(super) fn pair<'a>(
    old: &[&'a Summary],
    new: &[&'a Summary],
    allow_unlike: bool,
) -> Result<Vec<DevicePair<'a>>> {
    let (olds, news) = (repeats::devices(old), repeats::devices(new));
    let same_model = |a: &DeviceProfile, b: &DeviceProfile| differences(a, b).is_empty();
    let alone = |device: &DeviceProfile, all: &[&DeviceProfile]| {
        all.iter().filter(|other| same_model(device, other)).count() == 1
    };
    let alike = |a: &DeviceProfile, b: &DeviceProfile| {
        same_model(a, b) && (a.id == b.id || alone(a, &olds) && alone(b, &news))
    };
    let tiers: [Likeness; 4] = [&alike, &|a, b| a.id == b.id, &same_model, &|_, _| true];
    let mut pairs: Vec<_> = olds.iter().map(|&device| (Some(device), None)).collect();
    let mut left = news.clone();
    for likeness in tiers {
        for (old, new) in pairs.iter_mut().filter(|(_, new)| new.is_none()) {
            let place = left.iter().position(|new| old.is_some_and(|old| likeness(old, new)));
            *new = place.map(|place| left.remove(place));
        }
    }
    pairs.extend(left.into_iter().map(|device| (None, Some(device))));

    let rows_of = |rows: &[&'a Summary], device: Option<&DeviceProfile>| {
        device.map(|device| repeats::on_device(rows, device)).unwrap_or_default()
    };
    let mut devices = Vec::new();
    for (before, after) in pairs {
        let name = after.map(|device| told_apart(device, &news, heading));
        let name = name.or_else(|| Some(told_apart(before?, &olds, heading))).unwrap_or_default();
        let (mut notes, mut unlike) = (Vec::new(), false);
        if let Some((before, after)) = before.zip(after) {
            unlike = !alike(before, after);
            if unlike {
                let why = why_unlike(before, after);
                ensure!(
                    allow_unlike,
                    "the devices differ ({why}): pass --allow-other-device to compare them anyway"
                );
                notes.push(format!("other device: {why}"));
            }
            notes.extend(updates(before, after).map(|update| format!("On {name}: {update}.")));
        }
        devices.push(DevicePair {
            name,
            old: rows_of(old, before),
            new: rows_of(new, after),
            unlike,
            notes,
        });
    }
    Ok(devices)
}

/// In what makes a model of device.
fn differences(old: &DeviceProfile, new: &DeviceProfile) -> Vec<String> {
    let facts = |profile: &DeviceProfile| {
        [
            ("name", profile.name.clone()),
            ("SoC", or_unknown(profile.soc.as_ref())),
            ("architecture", or_unknown(profile.arch.as_ref())),
            ("cores", or_unknown(profile.cores)),
            ("connection", format!("{:?}", profile.connection).to_lowercase()),
            ("emulated", profile.emulated.to_string()),
        ]
    };
    let changed = facts(old).into_iter().zip(facts(new)).filter(|(old, new)| old != new);
    changed.map(|((fact, old), (_, new))| format!("{fact} was {old}, is {new}")).collect()
}

fn why_unlike(old: &DeviceProfile, new: &DeviceProfile) -> String {
    match differences(old, new) {
        none if none.is_empty() => {
            format!("a side has several of {}, and their ids don't say which is which", new.name)
        }
        differences => differences.join("; "),
    }
}

/// What may differ between devices that are alike.
fn updates(old: &DeviceProfile, new: &DeviceProfile) -> impl Iterator<Item = String> {
    let changes = [
        (old.id != new.id).then(|| "the device's id differs, so it may be another unit".into()),
        (old.os != new.os).then(|| {
            format!(
                "the system was {}, and is {}",
                or_unknown(old.os.as_ref()),
                or_unknown(new.os.as_ref())
            )
        }),
        (old.cpu_features != new.cpu_features).then(|| "the CPU reports other features".into()),
    ];
    changes.into_iter().flatten()
}

fn or_unknown(fact: Option<impl ToString>) -> String {
    fact.map_or("unknown".into(), |fact| fact.to_string())
}
