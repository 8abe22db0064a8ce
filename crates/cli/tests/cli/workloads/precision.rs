use crate::fixture::{Fixture, QUICK, assert_refused, stderr};

/// Adds an engine whose rounds take turns at `times`, in ms a token. Each round sleeps for `pause` s.
fn add(fixture: &Fixture, name: &str, times: [u32; 2], pause: f64) {
    let [odd, even] = times;
    let body = format!(
        r#"read -r job || exit
echo >>{name}.rounds
sleep {pause}
t=$(( $(wc -l <{name}.rounds) % 2 ? {odd}000000 : {even}000000 ))
echo '{{"type":"loaded","load_ns":5,"placement":{{"backend":"cpu"}}}}'
while read -r job; do
    echo '{{"type":"generated","output_ids":[1,2,3,4],"trace":{{"prompt_tokens":16,"prefill_ns":'$t',"token_ns":['$t,$((2 * t)),$((3 * t)),$((4 * t))']}}}}'
done"#
    );
    fixture.add_engine(name, &body);
}

fn run(fixture: &Fixture, options: &str) -> String {
    stderr(&fixture.run(&format!("run --model tiny.gguf --no-check {QUICK} {options}")).success())
}

/// Rounds at 100 and 106 give ±2.0% after 14 rounds, and less from the 15th on.
const ROUNDS_FOR_TWO_PERCENT: u32 = 17;

#[test]
fn all_cells_get_rounds_until_the_noisiest_is_precise() {
    let fixture = Fixture::new();
    add(&fixture, "calm", [100, 100], 0.0);
    add(&fixture, "noisy", [100, 106], 0.0);
    add(&fixture, "slow", [100, 200], 0.0);
    run(&fixture, "--engine calm,noisy,slow --rounds slow=2 --precision 2%");
    let rounds =
        ["calm", "noisy", "slow"].map(|engine| fixture.summary_of(engine)["rounds"].clone());
    assert_eq!(rounds, [ROUNDS_FOR_TWO_PERCENT, ROUNDS_FOR_TWO_PERCENT, 2]);
    assert!(super::number(&fixture.summary_of("noisy")["noise"]["decode_tps"]) <= 0.02);
}

#[test]
fn a_part_that_starts_with_fewer_rounds_keeps_up_with_the_others() {
    let fixture = Fixture::new();
    add(&fixture, "calm", [100, 100], 0.0);
    add(&fixture, "noisy", [100, 106], 0.0);
    fixture.write("two.toml", "[[part]]\nengine = 'calm'\nrounds = 7\n[[part]]\nengine = 'noisy'");
    run(&fixture, "--suite two.toml --precision 2% --budget 2m");
    let rounds = ["calm", "noisy"].map(|engine| fixture.summary_of(engine)["rounds"].clone());
    assert_eq!(rounds, [ROUNDS_FOR_TWO_PERCENT; 2]);
}

#[test]
fn a_run_that_was_cut_short_among_its_added_rounds_goes_on_from_there() {
    let fixture = Fixture::new();
    add(&fixture, "noisy", [100, 106], 0.0);
    run(&fixture, "--engine noisy --precision 2%");
    let whole = fixture.read("out.jsonl");
    let ninth = whole.lines().position(|line| line.contains(r#""round":9"#)).unwrap();
    fixture.write("out.jsonl", whole.split_inclusive('\n').take(ninth).collect::<String>());
    fixture.run("run --resume --out out.jsonl").success();
    assert_eq!(fixture.summary_of("noisy")["rounds"], ROUNDS_FOR_TWO_PERCENT);
    assert_eq!(fixture.records("sample").len(), ROUNDS_FOR_TWO_PERCENT as usize);
}

#[test]
fn the_budget_ends_a_run_that_cannot_get_there() {
    let fixture = Fixture::new();
    add(&fixture, "wild", [100, 200], 0.25);
    let said = run(&fixture, "--engine wild --precision 1% --budget 1s");
    assert!(said.contains("stopping after 5 rounds") && said.contains("--budget"), "{said}");
    assert_eq!(fixture.summary_of("wild")["status"], "ok");
}

#[test]
fn a_precision_that_could_mean_two_things_is_refused() {
    let fixture = Fixture::new();
    assert_refused(fixture.run("run --precision 0.02"), &["such as 2%"]);
    assert_refused(fixture.run("run --budget 5m"), &["--precision"]);
}
