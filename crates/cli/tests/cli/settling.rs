//! A run with no `--rounds`, and one that shares its cores.

use crate::fixture::{Fixture, QUICK, stderr, stdout};

/// Adds an engine whose rounds take turns at `times`, in ms a token. It runs `work` for each case.
fn add(fixture: &Fixture, name: &str, times: [u32; 2], work: &str) {
    let [odd, even] = times;
    let body = format!(
        r#"read -r job || exit
echo >>{name}.rounds
t=$(( $(wc -l <{name}.rounds) % 2 ? {odd}000000 : {even}000000 )) n=0
echo '{{"type":"loaded","load_ns":5,"placement":{{"backend":"cpu"}}}}'
while read -r job; do
    [ $n = 0 ] || {{ {work}; }}
    n=$((n + 1))
    echo '{{"type":"generated","output_ids":[1,2,3,4],"trace":{{"prompt_tokens":16,"prefill_ns":'$t',"token_ns":['$t,$((2 * t)),$((3 * t)),$((4 * t))']}}}}'
done"#
    );
    fixture.add_engine(name, &body);
}

fn rivals() -> Fixture {
    let fixture = Fixture::new();
    add(&fixture, "ahead", [100, 112], ":");
    add(&fixture, "behind", [135, 125], ":");
    add(&fixture, "slow", [900, 900], ":");
    fixture
}

fn run(fixture: &Fixture, options: &str) -> String {
    let done =
        fixture.run(&format!("run --model tiny.gguf --no-check {QUICK} {options}")).success();
    stderr(&done) + &stdout(&done)
}

fn rounds(fixture: &Fixture) -> [u64; 3] {
    ["ahead", "behind", "slow"].map(|engine| fixture.summary_of(engine)["rounds"].as_u64().unwrap())
}

#[test]
fn close_rivals_go_on_until_the_run_has_an_answer() {
    let fixture = rivals();
    let said = run(&fixture, "--engine ahead,behind,slow");
    let [ahead, behind, slow] = rounds(&fixture);
    assert!(ahead == behind && ahead >= 6 && slow == 3, "{ahead}, {behind} and {slow} rounds");
    assert!(
        said.contains("Best route: tiny:") && said.contains("Next is behind: slower"),
        "{said}"
    );
    assert_eq!(said.matches("get more rounds").count(), 1, "{said}");
    assert!(!stdout(&fixture.run("report out.jsonl").success()).contains("incomplete"));
}

#[test]
fn rounds_that_are_given_are_kept_to() {
    let fixture = rivals();
    let said = run(&fixture, "--engine ahead,behind,slow --rounds 3");
    assert_eq!(rounds(&fixture), [3; 3]);
    assert!(said.contains("too close to call"), "{said}");
}

#[test]
fn a_run_that_was_cut_short_among_its_added_rounds_goes_on_with_its_rivals() {
    let fixture = rivals();
    run(&fixture, "--engine ahead,behind,slow");
    let whole = fixture.read("out.jsonl");
    let fifth = whole.lines().position(|line| line.contains(r#""round":5"#)).unwrap();
    fixture.write("out.jsonl", whole.split_inclusive('\n').take(fifth).collect::<String>());
    ["ahead.rounds", "behind.rounds"]
        .into_iter()
        .for_each(|file| fixture.write(file, "\n".repeat(4)));
    fixture.run("run --resume --out out.jsonl").success();
    let [ahead, behind, slow] = rounds(&fixture);
    assert!(ahead == behind && ahead >= 6 && slow == 3, "{ahead}, {behind} and {slow} rounds");
}

#[test]
fn report_fails_if_nothing_meets_the_limits() {
    let fixture = rivals();
    run(&fixture, "--engine slow --rounds 2");
    fixture.run("report out.jsonl --min-decode 1").success();
    for format in ["table", "json", "html"] {
        let output = stdout(
            &fixture.run(&format!("report out.jsonl --min-decode 2 --format {format}")).code(1),
        );
        assert!(output.contains("under the limit"), "{output}");
    }
}

/// Work for a runner that is held to one core, while a process of its own takes half of that.
#[cfg(target_os = "linux")]
const CROWDED: &str =
    "(while :; do :; done) & i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; kill $!";

#[test]
#[cfg(target_os = "linux")]
fn a_sample_that_lost_its_core_is_repeated_and_marked_if_that_does_not_help() {
    let fixture = Fixture::new();
    add(&fixture, "always", [100, 100], CROWDED);
    add(&fixture, "once", [100, 100], &format!("[ $n != 1 ] || {{ {CROWDED}; }}"));
    let said = run(&fixture, "--engine always,once --rounds 1 --cpus 0");
    assert!(said.contains("again as it was disturbed"), "{said}");
    let tries = |engine| {
        let cell = fixture.summary_of(engine)["cell"].clone();
        let samples =
            fixture.all_records("sample").into_iter().filter(|sample| sample["cell"] == cell);
        Vec::from_iter(samples.map(|sample| sample["disturbed"].as_f64() > Some(0.3)))
    };
    assert_eq!(tries("always"), [true; 3]);
    assert!(tries("once").len() > 1 && tries("once").last() == Some(&false));
    let table = stdout(&fixture.run("report out.jsonl --show summary").success());
    let marked =
        |engine| table.lines().any(|line| line.starts_with(engine) && line.contains("disturbed"));
    assert_eq!([marked("always"), marked("once")], [true, false], "{table}");
}
