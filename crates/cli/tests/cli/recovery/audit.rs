//! What must hold of the results and of the phone after any fault.

use std::fs;

use serde_json::Value;

use super::background::eventually;
use super::phones::Phone;
use super::rig::Rig;

/// The only things that a run may ask of Android's services. Only the wake lock changes anything.
const QUESTIONS: [&str; 6] = [
    "dumpsys battery",
    "dumpsys thermalservice",
    "dumpsys power",
    "cmd battery get -f current_now",
    "cmd power set-wakelock acquire PARTIAL_WAKE_LOCK",
    "cmd power set-wakelock release PARTIAL_WAKE_LOCK",
];

pub fn of_type(text: &str, kind: &str) -> Vec<Value> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    let records =
        lines.map(|line| serde_json::from_str::<Value>(line).unwrap_or_else(|_| panic!("{line}")));
    records.filter(|record| record["type"] == kind).collect()
}

/// `text` is one run of `cells` cells, all `ok`, with each record that they plan exactly once.
#[track_caller]
pub fn assert_complete(text: &str, cells: usize) {
    let keys = |kind| {
        let key = |record: &Value| {
            format!("{} {} {} {}", record["run"], record["cell"], record["round"], record["case"])
        };
        let mut keys: Vec<_> = of_type(text, kind).iter().map(key).collect();
        keys.sort();
        keys
    };
    let runs = of_type(text, "run");
    assert_eq!(runs.len(), 1, "{text}");
    let planned: Vec<_> =
        (1..=cells).map(|cell| format!("{} {cell} null null", runs[0]["run"])).collect();
    assert_eq!(keys("cell"), planned);
    assert_eq!(keys("summary"), planned);

    let (mut rounds, mut samples) = (Vec::new(), Vec::new());
    for summary in of_type(text, "summary") {
        assert_eq!(summary["status"], "ok", "{summary}");
        assert_eq!(summary["rounds"], summary["planned_rounds"]);
        for round in 1..=summary["planned_rounds"].as_u64().unwrap() {
            let key = format!("{} {} {round}", summary["run"], summary["cell"]);
            rounds.push(format!("{key} null"));
            let cases = summary["workload"].as_array().unwrap().iter();
            samples.extend(cases.map(|case| format!("{key} {}", case["name"])));
        }
    }
    rounds.sort();
    samples.sort();
    assert_eq!(keys("round"), rounds);
    assert_eq!(keys("sample"), samples);
}

impl Rig {
    /// The whole lines of the results file, at this moment.
    pub fn stored(&self) -> String {
        let mut bytes = fs::read(self.out_path()).unwrap_or_default();
        bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        String::from_utf8(bytes).unwrap()
    }

    pub fn records(&self, kind: &str) -> Vec<Value> {
        of_type(&self.stored(), kind)
    }

    pub fn count(&self, kind: &str) -> usize {
        self.stored().matches(&format!(r#""type":"{kind}""#)).count()
    }

    /// Each sample's `restart`, or `-`.
    pub fn restarts(&self) -> String {
        let samples = self.records("sample");
        let restarts = samples.iter().map(|sample| sample["restart"].as_str().unwrap_or("-"));
        restarts.collect::<Vec<_>>().join(" ")
    }

    /// The file still begins with the bytes that it had `before` the fault, its run is complete, and
    /// the phones are as they were.
    #[track_caller]
    pub fn assert_survived(&self, before: &str, cells: usize) {
        let text = fs::read_to_string(self.out_path()).unwrap();
        assert!(text.starts_with(before) && text.ends_with('\n'), "{before}\nbecame\n{text}");
        assert_complete(&text, cells);
        self.assert_tidy();
    }

    #[track_caller]
    pub fn assert_tidy(&self) {
        for phone in &self.phones {
            phone.assert_left_alone();
            let files = phone.our_files();
            assert!(!files.iter().any(|file| file.contains(".part-")), "{files:?}");
        }
    }
}

impl Phone {
    /// No runner or shell is left, and no setting is left changed.
    #[track_caller]
    pub fn assert_left_alone(&self) {
        assert!(eventually(|| self.processes().is_empty()), "{:?}", self.processes());
        for call in self.read("/sensors/calls").lines().filter(|call| !call.is_empty()) {
            assert!(QUESTIONS.contains(&call), "{call}");
        }
        assert_eq!(self.read("/sensors/wake_locks"), "0\n");
        let caps = ["/sensors/little_cap", "/sensors/big_cap"].map(|cap| self.read(cap));
        assert_eq!(caps, ["1800000\n", "2800000\n"]);
    }
}
