//! What a runner is given: memory, cores and kernels, and a host that stays awake.

use assert_cmd::assert::OutputAssertExt;
use serde_json::{Value, json};

use crate::fake_sensors::{CPUFREQ, FakeSensors};
use crate::fixture::{Fixture, QUICK, assert_refused, stderr, stdout};
use crate::scripted::{add, run};

/// Hides the phone's /proc/meminfo, which is this machine's, behind one that has `kib` available.
fn with_memory(kib: u64, script: &str) -> String {
    format!(
        "printf 'MemTotal: 8000000 kB\\nMemAvailable: {kib} kB\\n' >meminfo
         mount --bind meminfo \"$VIRTUAL_PHONE_ROOT/proc/meminfo\"; {script}"
    )
}

#[test]
fn a_model_that_cannot_fit_is_a_failed_row_and_is_never_loaded_unless_asked() {
    let fixture = Fixture::new();
    add(&fixture, "");
    let phone = FakeSensors::new(&fixture);
    phone.attach(1, &with_memory(100, &run("--rounds 1"))).assert().code(1);
    let reason = fixture.summary_of("toy")["reason"].to_string();
    assert!(reason.contains("KV cache") && reason.contains("--ignore-memory"), "{reason}");
    assert!(fixture.records("round").is_empty());

    let forced = with_memory(100, &run("--rounds 1 --ignore-memory"));
    let table = stdout(&phone.attach(1, &forced).assert().success());
    assert!(table.contains("low memory:"), "{table}");
    assert_eq!(fixture.summary_of("toy")["available_bytes"], 102_400);
}

#[test]
fn the_kv_cache_counts_towards_the_memory_that_is_needed() {
    let fixture = Fixture::new();
    add(&fixture, "");
    let script = with_memory(50_000, &run("--rounds 1 --context 20,1000000"));
    FakeSensors::new(&fixture).attach(1, &script).assert().code(1);
    let mut rows = fixture.records("summary");
    rows.sort_by_key(|row| row["context"].as_u64());
    assert_eq!((&rows[0]["status"], &rows[1]["status"]), (&"ok".into(), &"failed".into()));
}

#[test]
fn a_runner_has_every_core_unless_it_is_held_to_some() {
    let fixture = Fixture::new();
    add(&fixture, "");
    let script = run("--rounds 1 --cpus any --cpus big --cpus 0");
    FakeSensors::new(&fixture).attach(1, &script).assert().success();

    let (mut rows, mut samples) = (fixture.records("summary"), fixture.records("sample"));
    rows.sort_by_key(|row| row["cell"].as_u64());
    samples.sort_by_key(|sample| sample["cell"].as_u64());
    let asked: Value = rows.iter().map(|row| row["cpus"].clone()).collect();
    assert_eq!(asked, json!([null, [1], [0]]));
    let allowed = |index: usize| samples[index]["conditions"]["allowed_cpus"].clone();
    assert!(allowed(0).as_array().unwrap().len() > 1);
    assert_eq!((allowed(1), allowed(2)), (json!([1]), json!([0])));
}

#[test]
fn on_the_host_the_cores_hold_too_and_set_the_default_threads() {
    let fixture = Fixture::new();
    add(&fixture, "grep Cpus_allowed_list /proc/$$/status >allowed");
    let options = QUICK.replace("--threads 1", "--engine toy --no-check --rounds 1 --cpus 0");
    fixture.run(&format!("run --model tiny.gguf {options}")).success();
    assert_eq!(fixture.read("allowed"), "Cpus_allowed_list:\t0\n");
    assert_eq!(fixture.summary_of("toy")["threads"], 1);
}

#[test]
fn cores_that_a_device_lacks_or_cannot_name_are_refused() {
    let fixture = Fixture::new();
    add(&fixture, "");
    let phone = FakeSensors::new(&fixture);
    assert_refused(phone.attach(1, &run("--cpus 0,999")).assert(), &["only cores 0 to"]);
    assert_refused(phone.without(CPUFREQ).attach(1, &run("--cpus big")).assert(), &["big cores"]);
    assert_refused(fixture.run("run --cpus 7-4"), &["--cpus", "4-7"]);
}

#[test]
fn a_forced_variant_reaches_only_its_own_cells_and_a_runner_without_any_is_unsupported() {
    let fixture = Fixture::new();
    add(&fixture, "");
    let script = fixture.read("runners/pocketbench-toy").replace(
        r#""version":"0""#,
        r#""version":"0","kernels":["sse3","variant='${POCKETBENCH_CPU_VARIANT:-best}'"]"#,
    );
    fixture.add_runner("varied", &script);
    let options = "--rounds 1 --engine varied --cpu-variant auto,Armv8.0";
    let ran = FakeSensors::new(&fixture).attach(1, &run(options)).assert().success();

    let rows = fixture.records("summary");
    let row = |engine: &str, variant: Value| {
        rows.iter().find(|row| row["engine"] == engine && row["cpu_variant"] == variant).unwrap()
    };
    assert_eq!(row("varied", Value::Null)["runner"]["kernels"][1], "variant=best");
    assert_eq!(row("varied", "armv8.0".into())["runner"]["kernels"][1], "variant=armv8.0");
    assert_eq!(row("toy", Value::Null)["status"], "ok");
    assert_eq!(row("toy", "armv8.0".into())["status"], "unsupported");

    // Every CPU that runs the engines has AVX2 or the dot product, and these kernels use neither.
    assert!(stderr(&ran).contains("could do better"), "{}", stderr(&ran));
    assert!(stdout(&ran).contains("slow kernels"), "{}", stdout(&ran));
}

#[test]
fn sleep_is_held_off_while_cases_run() {
    let fixture = Fixture::new();
    add(&fixture, "until [ -s inhibited ]; do sleep 0.05; done; kill -0 $(cat inhibited) || exit");
    fixture.add_runner("inhibitor", "echo $$ >inhibited; exec cat");
    std::fs::rename(fixture.path("runners/pocketbench-inhibitor"), fixture.path("systemd-inhibit"))
        .unwrap();
    let path = format!("{}:{}", fixture.path("").display(), std::env::var("PATH").unwrap());
    let run =
        format!("run --model tiny.gguf --engine toy --no-check --rounds 1 --timeout 60 {QUICK}");
    fixture.pocketbench(&run).env("PATH", path).assert().success();
    assert!(!std::path::Path::new("/proc").join(fixture.read("inhibited").trim()).exists());
}
