//! Clusters of cores, and how fast they may run.

use std::collections::BTreeSet;

/// Linux's own ceiling on a core's number. It keeps a range like `0-4000000000` from being listed,
/// and as a ceiling on a list's length, a long range from being listed again and again.
const MOST_CPUS: u32 = 8192;

/// Phones' little cores stop well short of this, and the Snapdragon 8 Elite's slower ones pass it.
const NEVER_LITTLE_KHZ: u64 = 3_000_000;

pub(super) const POLICY_FILES: &str = "related_cpus cpuinfo_max_freq scaling_max_freq";

/// The cores that share a clock: one cpufreq policy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    pub cpus: Vec<u32>,
    /// The hardware's highest clock.
    pub max_khz: Option<u64>,
    /// The highest that the system allows at present.
    pub cap_khz: Option<u64>,
}

impl Clock {
    /// As a share of the top clock.
    pub fn cap(&self) -> Option<f64> {
        Some((self.cap_khz? as f64 / self.max_khz? as f64).min(1.0))
    }
}

/// Reads the kernel's `0-3,7` and `0 1 2` as sorted, distinct cores: at least one.
pub fn parse_cpu_list(list: &str) -> Option<Vec<u32>> {
    let (mut cpus, mut room) = (BTreeSet::new(), MOST_CPUS);
    for part in list.split(',') {
        let mut ranges = part.split_whitespace().peekable();
        ranges.peek()?;
        for range in ranges {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
            if first > last || last >= MOST_CPUS {
                return None;
            }
            room = room.checked_sub(last - first + 1)?;
            cpus.extend(first..=last);
        }
    }
    Some(cpus.into_iter().collect())
}

/// Such as `0-3+7`, for sorted cores.
pub fn name_cpu_list(cpus: &[u32]) -> String {
    let span = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(u32::to_string).collect(),
    };
    Vec::from_iter(cpus.chunk_by(|a, b| a + 1 == *b).map(span)).join("+")
}

/// The cores of every cluster but those with the lowest top clock; `None` if any is unknown.
///
/// All cores are big if the clusters are equally fast, or if the slowest reaches 3 GHz, as on the
/// Snapdragon 8 Elite. The Dimensity 9300 has no little cores either, but four of its eight stop at
/// 2 GHz and are left out. A ratio of clocks would not do: on cheap chips little and big cores are
/// only a tenth apart.
pub fn big_cores(clocks: &[Clock]) -> Option<Vec<u32>> {
    let tops = clocks.iter().map(|clock| clock.max_khz).collect::<Option<BTreeSet<_>>>()?;
    let little = Some(*tops.first()?).filter(|&top| tops.len() > 1 && top < NEVER_LITTLE_KHZ);
    let big = clocks.iter().filter(|clock| clock.max_khz != little);
    let cpus: BTreeSet<_> = big.flat_map(|clock| clock.cpus.iter().copied()).collect();
    (!cpus.is_empty()).then(|| cpus.into_iter().collect())
}

/// The folders worth reading again, from rows of [`POLICY_FILES`]. Each core has a link to its
/// policy, which is needed only where the policies' own folder can't be listed.
pub(super) fn policies(own: &[[&str; 4]], of_cores: &[[&str; 4]]) -> Vec<String> {
    let readable =
        |rows: &&[[&str; 4]]| rows.iter().any(|row| khz(row[2]).or(khz(row[3])).is_some());
    let rows = [own, of_cores].into_iter().find(readable).unwrap_or_default();
    // An offline cluster's files fail until it is back, so its folder is kept.
    let mut seen = BTreeSet::new();
    let is_new = |row: &&[&str; 4]| clock(row).is_some_and(|clock| seen.insert(clock.cpus));
    rows.iter().filter(is_new).map(|row| row[0].to_owned()).collect()
}

pub(super) fn read(rows: &[[&str; 4]]) -> Vec<Clock> {
    let mut clocks: Vec<_> = rows.iter().filter_map(clock).collect();
    clocks.sort_by(|a, b| a.cpus.cmp(&b.cpus));
    clocks.dedup_by(|a, b| a.cpus == b.cpus);
    clocks
}

/// The most limited cluster's cap, as a share of its top clock.
pub(super) fn lowest_cap(clocks: &[Clock]) -> Option<f64> {
    clocks.iter().filter_map(Clock::cap).reduce(f64::min)
}

fn clock([folder, cpus, max, cap]: &[&str; 4]) -> Option<Clock> {
    // Both `policy4` and `cpu4/cpufreq` name a core of theirs.
    let named = || parse_cpu_list(folder.trim_matches(|c: char| !c.is_ascii_digit()));
    Some(Clock { cpus: parse_cpu_list(cpus).or_else(named)?, max_khz: khz(max), cap_khz: khz(cap) })
}

fn khz(text: &str) -> Option<u64> {
    text.parse().ok().filter(|&khz| khz > 0)
}
