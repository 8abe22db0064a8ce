use pocketbench_build::{BuildTarget, Builder, Destination, Order, android_toolchain};
use pocketbench_protocol::{Backend, Engine};

use super::running::limits;
use super::*;

/// With `cpu-variants`, makes a module, a library that it needs, and one that nothing needs.
const BUILD_SCRIPT: &str = r#"fn main() {
    use std::env::var;
    if var("CARGO_FEATURE_CPU_VARIANTS").is_err() { return; }
    let cc = var(format!("CC_{}", var("TARGET").unwrap().replace('-', "_"))).unwrap();
    let script = "mkdir -p lib backends && echo 'int x;' > x.c &&
        $0 -shared x.c -Wl,-soname,libbase.so.0 -o lib/libbase.so.0.1 &&
        ln -sf libbase.so.0.1 lib/libbase.so.0 && cp lib/libbase.so.0 lib/libunused.so &&
        $0 -shared x.c -Wl,--no-as-needed lib/libbase.so.0 -o backends/libfast.so";
    let mut sh = std::process::Command::new("sh");
    assert!(sh.args(["-c", script, &cc]).current_dir(var("OUT_DIR").unwrap()).status().unwrap().success());
}"#;

const MAIN: &str = r##"fn main() {
    let version = if cfg!(for_host) { "native" } else { "portable" };
    let version = option_env!("TOY_GPU").filter(|_| cfg!(feature = "gpu")).unwrap_or(version);
    println!(r#"{{"type":"hello","protocol":1,"engine":{{"name":"toy","version":"{version}","backends":[],"formats":[]}}}}"#);
}"##;

pub(super) trait BuildOne {
    fn build_one(
        &self,
        engine: &Engine,
        backend: &Backend,
        to: Destination,
    ) -> anyhow::Result<PathBuf>;
}

impl BuildOne for Builder {
    fn build_one(
        &self,
        engine: &Engine,
        backend: &Backend,
        to: Destination,
    ) -> anyhow::Result<PathBuf> {
        self.build([Order { engine, backend, destination: to }]).next().unwrap()
    }
}

pub(super) fn toy() -> Engine {
    "toy".parse().unwrap()
}

pub(super) fn builder() -> Builder {
    let package = "name = 'pocketbench-toy'\nversion = '0.0.0'";
    let manifest =
        format!("[package]\n{package}\nedition = '2024'\n[features]\ncpu-variants = []\ngpu = []");
    let checkout = scratch().join("my checkout");
    for (path, text) in [
        ("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['crates/*']"),
        ("Cargo.lock", &format!("version = 4\n[[package]]\n{package}")),
        (".cargo/config.toml", "build.rustflags = ['--cfg', 'for_host']"),
        ("crates/engine-toy/Cargo.toml", &manifest),
        ("crates/engine-toy/build.rs", BUILD_SCRIPT),
        ("crates/engine-toy/src/main.rs", MAIN),
    ] {
        write(&checkout.join(path), text);
    }
    let manifest = checkout.join("crates/engine-toy/engine.toml");
    if !manifest.exists() {
        write(&manifest, "");
    }
    Builder::new(&checkout).unwrap()
}

fn build_and_ask_version(device: &Device) -> String {
    builder().build_one(&toy(), &Backend::cpu(), Destination::Device(device)).unwrap();
    let runner =
        device.install_runner(&device.find_runner(&toy(), &Backend::cpu()).unwrap()).unwrap();
    device.start(&runner, limits()).unwrap().engine().version.clone()
}

#[test]
fn a_linux_device_like_the_host_runs_the_hosts_build() {
    with_phones(1, &[("CARGO_TARGET_DIR", "out")], || {
        assert_eq!(builder().engines().unwrap(), [toy()]);
        assert_refused(phone().find_runner(&toy(), &Backend::cpu()), &["pocketbench build toy"]);
        assert_refused(
            builder().build_one(
                &"llamacpp".parse().unwrap(),
                &Backend::cpu(),
                Destination::Device(&phone()),
            ),
            &["choose from toy"],
        );
        assert_eq!(build_and_ask_version(&phone()), "native");
        assert_eq!(build_and_ask_version(&Device::host(&scratch()).unwrap()), "native");
        assert!(scratch().join("out/release/pocketbench-toy").is_file());
    });
}

#[test]
fn a_board_with_a_lesser_cpu_gets_a_portable_build_with_its_modules_and_their_libraries() {
    with_phones(1, &[("CARGO_TARGET_DIR", "out")], || {
        write(&scratch().join("cpuinfo"), "processor : 0\nflags : fpu\n");
        shell(r#"mount --bind cpuinfo "$VIRTUAL_PHONE_ROOT/proc/cpuinfo""#);
        let staged = format!("runners/{}-unknown-linux-gnu/toy", env::consts::ARCH);
        write(&scratch().join(&staged).join("libstale.so"), "");

        assert_eq!(build_and_ask_version(&phone()), "portable");
        shell(
            r#"cd "$VIRTUAL_PHONE_ROOT"/data/local/tmp/pocketbench/runners/toy-* &&
            [ "$(echo *)" = 'libbase.so.0 libfast.so pocketbench-toy' ]"#,
        );
    });
}

#[test]
fn a_phone_needs_a_new_enough_android_and_an_ndk() {
    with_phones(1, &[("ANDROID_NDK", "/absent")], || {
        play_android(31, "arm64-v8a");
        assert_refused(
            builder().check(Destination::Device(&phone())),
            &["API 33", "ANDROID_API_LEVEL=31"],
        );
        play_android(33, "arm64-v8a");
        assert_refused(
            builder().check(Destination::Device(&phone())),
            &["ANDROID_NDK is /absent", "not an NDK"],
        );
    });
}

#[test]
fn android_api_level_chooses_the_compiler() {
    with_phones(1, &[("ANDROID_NDK", "ndk"), ("ANDROID_API_LEVEL", "31")], || {
        play_android(31, "x86_64");
        fs::create_dir_all(scratch().join("ndk/toolchains/llvm/prebuilt/linux-x86_64/bin"))
            .unwrap();
        assert_refused(
            builder().check(Destination::Device(&phone())),
            &["no compiler for x86_64-linux-android at API 31"],
        );
    });
}

const NDK_BIN: &str = "ndk/toolchains/llvm/prebuilt/linux-x86_64/bin";

/// Stands for both cargo and rustc: every target is installed, and a build notes how it was asked
/// for and links a runner for pages of the size in the file `page`.
const RUST: &str = r#"#!/bin/sh
cd "$POCKETBENCH_TEST_SCRATCH"
case $1 in
--print) [ -e no-target ] && echo /absent || pwd ;;
metadata) echo '{"packages":[{"name":"pocketbench-toy","features":{"kleidiai":[],"npu":[]}}]}' ;;
build)
    { echo "$@"; env; } >asked
    cc -shared -nostdlib -Wl,-z,max-page-size="$(cat page)" -xc /dev/null -o pocketbench-toy
    echo "{\"executable\":\"$PWD/pocketbench-toy\"}" ;;
esac"#;

/// No device is attached, and the compilers are stand-ins.
pub(super) fn with_stand_in_tools(test: impl FnOnce()) {
    let rust = "/proc/1/cwd/rust";
    with_phones(0, &[("ANDROID_NDK", "ndk"), ("CARGO", rust), ("RUSTC", rust)], || {
        write(&scratch().join("rust"), RUST);
        write(&scratch().join("page"), "16384");
        write(&scratch().join("ndk/source.properties"), "Pkg.Revision = 27.3.13750724\n");
        write(&scratch().join(NDK_BIN).join("aarch64-linux-android33-clang"), "");
        test();
    });
}

#[test]
fn the_android_toolchain_is_named_or_all_that_it_lacks_is() {
    with_stand_in_tools(|| {
        let named = format!("NDK 27.3.13750724 in {}", scratch().join("ndk").display());
        assert_eq!(android_toolchain().unwrap(), named);
        write(&scratch().join("no-target"), "");
        let add_target = "rustup target add aarch64-linux-android";
        assert_refused(android_toolchain(), &[add_target]);
        fs::remove_dir_all(scratch().join("ndk")).unwrap();
        assert_refused(android_toolchain(), &["not an NDK", add_target]);
    });
}

#[test]
fn a_build_that_a_phone_could_not_load_does_not_replace_the_last_good_one() {
    with_stand_in_tools(|| {
        let build = || {
            builder().build_one(
                &toy(),
                &Backend::cpu(),
                Destination::Target(BuildTarget::Arm64Android),
            )
        };
        let runner = build().unwrap().join("pocketbench-toy");
        assert!(runner.ends_with("runners/aarch64-linux-android/toy/pocketbench-toy"));
        let good = fs::read(&runner).unwrap();

        write(&scratch().join("page"), "4096");
        assert_refused(build(), &["pocketbench-toy is aligned to 4096", "max-page-size=16384"]);
        assert_eq!(fs::read(&runner).unwrap(), good);
    });
}

#[test]
fn kleidiai_is_built_apart_from_the_default_and_only_for_arm64() {
    with_stand_in_tools(|| {
        let asked = |builder: Builder| {
            builder
                .build_one(&toy(), &Backend::cpu(), Destination::Target(BuildTarget::Arm64Android))
                .unwrap();
            let asked = fs::read_to_string(scratch().join("asked")).unwrap();
            ["--features kleidiai", "GGML_CPU_KLEIDIAI=ON", "--cfg=kleidiai"]
                .map(|setting| asked.contains(setting))
        };
        assert_eq!(asked(builder()), [false; 3]);
        assert_eq!(
            asked(builder().with_kernels(pocketbench_manifest::kernels().collect())),
            [true; 3]
        );

        write(&scratch().join(NDK_BIN).join("x86_64-linux-android33-clang"), "");
        let kleidiai = builder().with_kernels(pocketbench_manifest::kernels().collect());
        assert_refused(
            kleidiai.build_one(
                &toy(),
                &Backend::cpu(),
                Destination::Target(BuildTarget::X64Android),
            ),
            &["only for an arm64"],
        );
        assert_refused(
            kleidiai.check(Destination::Device(&Device::host(&scratch()).unwrap())),
            &["only for an arm64"],
        );
    });
}

#[test]
fn an_engines_arm64_features_are_for_arm64_alone() {
    with_stand_in_tools(|| {
        let manifest = "arm64_features = { dotprod = 'asimddp', fp16 = 'asimdhp' }";
        write(&scratch().join("my checkout/crates/engine-toy/engine.toml"), manifest);
        write(&scratch().join(NDK_BIN).join("x86_64-linux-android33-clang"), "");
        let has_them = [BuildTarget::Arm64Android, BuildTarget::X64Android].map(|target| {
            builder().build_one(&toy(), &Backend::cpu(), Destination::Target(target)).unwrap();
            let asked = fs::read_to_string(scratch().join("asked")).unwrap();
            asked.contains("-Ctarget-feature=+dotprod,+fp16")
        });
        assert_eq!(has_them, [true, false]);
    });
}
