//! The arm64 Linux runners, over adb, on CPUs that qemu plays. `scripts/test.sh --full` installs
//! what these need.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use assert_cmd::assert::{Assert, OutputAssertExt};
use pocketbench_models::Quant;
use pocketbench_models::synthetic::write_tiny;
use pocketbench_testkit::Specimen;
use serde_json::Value;

use crate::fixture::{Fixture, POCKETBENCH, QUICK, checkout};

const NO_DOT_PRODUCT: &str = "cortex-a53";
const DOT_PRODUCT: &str = "cortex-a76";
const I8MM: &str = "neoverse-v1";
/// As on recent Snapdragons.
const I8MM_WITHOUT_SVE: &str = "max,sve=off,sme=off";

/// The features that are tested, as /proc/cpuinfo and as llama.cpp name them.
const FEATURES: [&str; 3] = ["asimddp", "i8mm", "sve"];
const KERNELS: [&str; 3] = ["dotprod", "matmul_int8", "sve"];

/// The other two engines would each take as long again to compile.
static BUILD: LazyLock<()> = LazyLock::new(|| {
    let mut command = Command::new(checkout().join("scripts/arm-rust.sh"));
    command.args([POCKETBENCH, "build", "llamacpp,ort", "--target", "aarch64-unknown-linux-gnu"]);
    // A folder of its own, as the compiler may not be the one that built the tests.
    command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("arm"));
    command.env("POCKETBENCH_NO_INSTALL", "1").current_dir(checkout()).assert().success();
});

/// Q4_0 has kernels of its own for each instruction set.
fn run_on(fixture: &Fixture, cpu: &str, options: &str) -> Assert {
    LazyLock::force(&BUILD);
    write_tiny(&fixture.path("model.gguf"), Quant::Q4_0).unwrap();
    let run = format!("run --device adb --model model.gguf --rounds 1 {QUICK} {options}");
    let mut command = fixture.command(checkout().join("scripts/arm-phone.sh"));
    command.args([cpu, POCKETBENCH]).args(run.split_whitespace()).assert()
}

fn among<'a>(list: &Value, names: [&'a str; 3]) -> Vec<&'a str> {
    names.into_iter().filter(|name| list.as_array().unwrap().contains(&(*name).into())).collect()
}

#[track_caller]
fn assert_right(summary: &Value) {
    assert_eq!(summary["status"], "ok", "{summary}");
    assert_eq!(summary["check"]["verdict"], "agrees", "{summary}");
    assert_eq!(summary["device"]["arch"], "aarch64");
    assert_eq!(summary["device"]["emulated"], true);
}

#[track_caller]
fn assert_right_with(summary: &Value, variant: &str, kernels: &[&str]) {
    assert_right(summary);
    let listed = &summary["runner"]["kernels"];
    assert_eq!(listed[0], format!("variant={variant}"), "{listed}");
    assert_eq!(among(listed, KERNELS), kernels, "{listed}");
}

#[test]
#[ignore = "compiles llama.cpp for arm64"]
fn each_cpu_gets_its_best_kernels_and_gives_the_hosts_answers() {
    for (cpu, features, variant, kernels) in [
        (NO_DOT_PRODUCT, &FEATURES[..0], "armv8.0_1", &KERNELS[..0]),
        (DOT_PRODUCT, &FEATURES[..1], "armv8.2_2", &KERNELS[..1]),
        // For Linux, unlike Android, llama.cpp has no variant with i8mm and without SVE.
        (I8MM, &FEATURES[..], "armv8.2_2", &KERNELS[..1]),
        (I8MM_WITHOUT_SVE, &FEATURES[..2], "armv8.2_2", &KERNELS[..1]),
    ] {
        let fixture = Fixture::new();
        run_on(&fixture, cpu, "--engine llamacpp,ort").success();
        let summary = fixture.summary_of("llamacpp");
        assert_eq!(among(&summary["device"]["cpu_features"], FEATURES), features, "{cpu}");
        assert_right_with(&summary, variant, kernels);
        assert_right(&fixture.summary_of("ort"));
    }
}

#[test]
#[ignore = "compiles llama.cpp for arm64"]
fn any_variant_that_can_run_can_be_forced_and_one_with_sve_is_called_slow() {
    for (forced, variant, kernels) in [
        ("ARMv8.0", "armv8.0_1", &KERNELS[..0]),
        ("armv8.2_1", "armv8.2_1", &KERNELS[..1]),
        ("armv8.6", "armv8.6_1", &KERNELS[..]),
    ] {
        let fixture = Fixture::new();
        run_on(&fixture, I8MM, &format!("--cpu-variant {forced}")).success();
        let summary = fixture.summary_of("llamacpp");
        assert_right_with(&summary, variant, kernels);
        assert_eq!(summary["runner"]["slow_kernels"].is_array(), kernels.contains(&"sve"));
    }
}

#[test]
#[ignore = "compiles llama.cpp for arm64"]
fn a_higher_or_unknown_variant_is_unsupported_and_never_an_illegal_instruction() {
    for (cpu, forced, cause) in [
        (NO_DOT_PRODUCT, "armv8.2", "can't run the CPU variant 'armv8.2': choose armv8.0_1"),
        (DOT_PRODUCT, "armv8.6", "can't run the CPU variant 'armv8.6': choose armv8.2_2"),
        (DOT_PRODUCT, "haswell", "no CPU variant 'haswell': choose from armv8.0_1, armv8.2_1"),
    ] {
        let fixture = Fixture::new();
        run_on(&fixture, cpu, &format!("--cpu-variant {forced}")).success();
        let summary = fixture.summary_of("llamacpp");
        assert_eq!(summary["status"], "unsupported", "{summary}");
        assert!(summary["reason"].as_str().unwrap().contains(cause), "{summary}");
    }
}

#[test]
#[ignore = "slow: run by scripts/test.sh --full"]
fn drafters_projectors_and_media_are_pushed_and_run() {
    LazyLock::force(&BUILD);
    let fixture = Fixture::with(&[
        ("gemma.gguf", Specimen::Gemma4),
        ("assistant.gguf", Specimen::Gemma4Assistant),
        ("vision.gguf", Specimen::VisionDecoder),
        ("mmproj-vision.gguf", Specimen::VisionProjector),
    ]);
    fixture.write(
        "suite.toml",
        "[[part]]\nmodel = 'gemma.gguf'\ndraft = 'assistant.gguf'\nprompt-tokens = 16\n\
         [[part]]\nmodel = 'vision.gguf'\nimage = 'built-in'\n",
    );
    let run = "run --device adb --suite suite.toml --rounds 1 --threads 1 --gen-tokens 16 --out out.jsonl";
    let mut command = fixture.command(checkout().join("scripts/arm-phone.sh"));
    command.args([DOT_PRODUCT, POCKETBENCH]).args(run.split_whitespace()).assert().success();
    let rows = fixture.records("summary");
    rows.iter().for_each(assert_right);
    let with = |field: &str| rows.iter().filter(|row| !row[field].is_null()).count();
    assert_eq!((rows.len(), with("acceptance_rate"), with("ttft_split")), (3, 1, 1));
}
