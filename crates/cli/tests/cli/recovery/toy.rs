//! Scripted runners that a test can stop at a chosen moment. All ignore adbd's hang-up.

use std::fs;
use std::path::Path;

use super::phones::Phone;
use super::rig::Rig;
use crate::fixture::POCKETBENCH;

/// `hang` is for good, deaf to its input and with a child. `hold` lasts until [`Phone::release`].
const PAUSES: &str = r#"trap '' HUP
hang() { trap '' PIPE TERM; print -n x >>/toy/pauses; sleep 600 & sleep 600; }
hold() { print -n x >>/toy/pauses; until [ -e /toy/released ]; do sleep 0.02; done; }"#;

const TOY: &str = r#"while read -r job; do
    case $job in
    *'"type":"load"'*)
        echo '{"type":"loaded","load_ns":'$$',"placement":{"backend":"cpu"}}'
        continue ;;
    *'"gen_tokens":1}') tokens=1 ;;
    *'"gen_tokens":4}') tokens=1,2,3,4 ;;
    *)
        tokens=1,2,3,4,5
        print -n x >>/toy/cases
        n=$(</toy/cases); n=${#n}
        IN_EACH_CASE ;;
    esac
    ids=${job#*\[}; IFS=,; set -- ${ids%%\]*}; unset IFS
    echo '{"type":"generated","output_ids":['$tokens'],"trace":{"prompt_tokens":'$#',"prefill_ns":1,"token_ns":['$tokens']}}'
done"#;

const RELAY: &str = r#"while read -r job; do
    case $job in *'"type":"score"'*) print -n x >>/toy/scores; IN_EACH_SCORE ;; esac
    print -r -- "$job"
done | /toy/llamacpp"#;

/// The first case of the second round, in a plan of one cell.
pub const HANG_IN_CASE_3: &str = "[ $n != 3 ] || hang";
/// Halfway through a round.
pub const HANG_IN_CASE_2: &str = "[ $n != 2 ] || hang";

impl Rig {
    /// Adds the engine `toy`, which answers at once. It does `script` in each timed case, with `$n` as
    /// the number of cases that toys have begun on this phone.
    pub fn add_toy(&self, script: &str) {
        self.add_toy_named("toy", script);
    }

    pub fn add_toy_named(&self, name: &str, script: &str) {
        let body = TOY.replace("IN_EACH_CASE", script);
        self.fixture.add_engine(name, &format!("{PAUSES}\n{body}"));
    }

    /// Adds the engine `relay`, which is the real llama.cpp but does `script` before each job of the
    /// answer check.
    pub fn add_relay(&self, script: &str) {
        let real = Path::new(POCKETBENCH).with_file_name("pocketbench-llamacpp");
        fs::copy(real, self.phone().path("/toy/llamacpp")).unwrap();
        let body = RELAY.replace("IN_EACH_SCORE", script);
        self.fixture.add_runner("relay", &format!("{PAUSES}\n{body}"));
    }
}

impl Phone {
    pub fn pauses(&self) -> usize {
        self.read("/toy/pauses").len()
    }

    pub fn cases_begun(&self) -> usize {
        self.read("/toy/cases").len()
    }

    pub fn release(&self) {
        self.write("/toy/released", "");
    }
}
