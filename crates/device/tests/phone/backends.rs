use pocketbench_build::{BuildTarget, Destination};
use pocketbench_protocol::{Backend, Failure, FailureKind};

use super::building::{BuildOne, builder, toy, with_stand_in_tools};
use super::running::limits;
use super::*;

fn backend(name: &str) -> Backend {
    name.parse().unwrap()
}

fn declare(backend: &str, keys: &str) {
    write(
        &scratch().join("my checkout/crates/engine-toy/engine.toml"),
        &format!("[[backend]]\nname = '{backend}'\n{keys}"),
    );
}

fn unsupported<T: std::fmt::Debug>(result: anyhow::Result<T>) -> String {
    let failure = result.unwrap_err().downcast::<Failure>().unwrap();
    assert_eq!(failure.kind, FailureKind::Unsupported);
    failure.message
}

#[test]
fn an_accelerators_runner_is_built_beside_the_plain_one_and_serves_only_its_backend() {
    with_phones(1, &[("CARGO_TARGET_DIR", "out")], || {
        let host = Device::host(&scratch()).unwrap();
        let version = |device: &Device, name: &str| {
            let files = device.find_runner(&toy(), &backend(name)).unwrap();
            let runner = device.install_runner(&files).unwrap();
            device.start(&runner, limits()).unwrap().engine().version.clone()
        };
        builder().build_one(&toy(), &Backend::cpu(), Destination::Device(&host)).unwrap();
        assert_eq!(version(&host, "gpu"), "native");

        declare("gpu", "variables.TOY_GPU = 'accelerated'");
        builder().build_one(&toy(), &backend("gpu"), Destination::Device(&host)).unwrap();
        for device in [host, phone()] {
            assert_eq!(version(&device, "gpu"), "accelerated");
            assert_eq!(version(&device, "cpu"), "native");
        }
    });
}

#[test]
fn a_backend_that_cannot_be_built_here_is_unsupported_with_the_cause() {
    with_phones(0, &[], || {
        let host = Device::host(&scratch()).unwrap();
        let build = |name| {
            unsupported(builder().build_one(&toy(), &backend(name), Destination::Device(&host)))
        };
        assert!(builder().offers(&toy(), &backend("gpu")).unwrap());
        assert_eq!(build("npu"), "toy has no npu backend");
        assert_eq!(build("cpu-variants"), "toy has no cpu-variants backend");

        declare("gpu", "platforms = ['macos']");
        assert!(build("gpu").starts_with("toy's gpu backend is for macOS, not for"));
        declare("gpu", "needs = [{ program = 'toy-compiler', remedy = 'buy it' }]");
        assert!(build("gpu").ends_with("toy-compiler is not on PATH: buy it"));
        declare("gpu", "needs = [{ variable = 'TOY_SDK', files = ['toy.h'], remedy = 'buy it' }]");
        assert!(build("gpu").ends_with("TOY_SDK is not set: buy it"));
    });
}

#[test]
fn a_phones_build_is_given_its_sdk_and_a_copy_of_the_recipe() {
    with_stand_in_tools(|| {
        declare("npu",
            "needs = [{ variable = 'TOY_SDK', folders = ['/'], files = ['proc/version'], remedy = '' }]
             variables = { INCLUDE = '{recipe}/npu.cmake', DIGEST = '{digest}' }",
        );
        let asked = |recipe: &str| {
            write(&scratch().join("my checkout/crates/engine-toy/recipe/npu.cmake"), recipe);
            let target = BuildTarget::Arm64Android;
            let folder =
                builder().build_one(&toy(), &backend("npu"), Destination::Target(target)).unwrap();
            assert!(folder.ends_with("runners/aarch64-linux-android/toy+npu"));
            let asked = fs::read_to_string(scratch().join("asked")).unwrap();
            assert!(asked.contains("--features npu") && asked.contains("TOY_SDK=/\n"), "{asked}");
            let value = |name| asked.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            assert!(!value("INCLUDE=").contains("my checkout"));
            assert_eq!(fs::read_to_string(value("INCLUDE=")).unwrap(), recipe);
            value("DIGEST=").to_owned()
        };
        assert_ne!(asked("old"), asked("new"));
    });
}
