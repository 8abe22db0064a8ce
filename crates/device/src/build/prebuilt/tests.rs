use std::io::Write;

use proptest::prelude::*;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::*;
use crate::build::stage;
use crate::fixtures::{damaged, seeded};
use crate::lookup;

const DECLARATION: &str = r#"[[library]]
target = "a-b-c"
client.pip = { platform = "any", python = "3.12" }
package = "toy"
version = "1.0"
sha256 = "unset"
member = "lib/libtoy.so.1"
name = "libtoy.so"
variable = "TOY_WHEEL"
"#;

/// Makes an archive in `folder`, and the library that is pinned to it.
fn published(folder: &Path, contents: &str) -> (Library, PathBuf) {
    let path = folder.join(format!("{contents}.whl"));
    let mut zip = ZipWriter::new(File::create(&path).unwrap());
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Deflated);
    for (name, text) in [("README", "other"), ("lib/libtoy.so.1", contents)] {
        zip.start_file(name, options).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
    let sha256 = hex::encode(Sha256::digest(fs::read(&path).unwrap()));
    (Library { sha256, ..parse(DECLARATION).unwrap().remove(0) }, path)
}

#[test]
fn a_library_is_downloaded_once_for_each_pin() {
    let root = tempfile::tempdir().unwrap();
    let cache = root.path().join("cache");
    for contents in ["old", "new"] {
        let (library, archive) = published(root.path(), contents);
        let path = library.cached(&cache, |_| Ok(archive)).unwrap();
        assert!(path.ends_with("libtoy.so"));
        assert_eq!(fs::read_to_string(&path).unwrap(), contents);
        assert_eq!(library.cached(&cache, |_| panic!("downloaded again")).unwrap(), path);
    }
}

#[test]
fn a_wrong_checksum_or_a_missing_member_is_an_error_that_leaves_nothing() {
    let root = tempfile::tempdir().unwrap();
    let cache = root.path().join("cache");
    let (pinned, _) = published(root.path(), "real");
    let (other, archive) = published(root.path(), "other");
    let both_sums = format!("{}, not {}", other.sha256, pinned.sha256);
    let lacking = Library { member: "absent".into(), ..other };
    for (library, cause) in [(pinned, both_sums.as_str()), (lacking, "holds no absent")] {
        let download = |scratch: &Path| {
            fs::copy(&archive, scratch.join("toy.whl"))?;
            Ok(scratch.join("toy.whl"))
        };
        let error = library.cached(&cache, download).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(fs::read_dir(&cache).unwrap().count(), 0);
    }
}

#[test]
fn nothing_is_fetched_for_an_engine_or_a_target_that_declares_nothing() {
    let root = tempfile::tempdir().unwrap();
    assert!(fetch(root.path(), "a-b-c", None, root.path()).unwrap().is_empty());
    let as_on_windows = format!("\u{feff}{}", DECLARATION.replace('\n', "\r\n"));
    fs::write(root.path().join(DECLARATIONS), as_on_windows).unwrap();
    assert!(fetch(root.path(), "x-y-z", None, root.path()).unwrap().is_empty());
}

#[test]
fn a_backends_library_goes_to_its_runner_alone_and_replaces_the_plain_one() {
    let own = DECLARATION.replace("\"1.0\"", "\"2.0\"\nbackend = \"npu\"");
    let text = [DECLARATION, &own, &own.replace("\"libtoy.so\"", "\"libnpu.so\"")].concat();
    let chosen = |backend: Option<&str>| {
        let backend = backend.map(|name| name.parse().unwrap());
        let libraries = select(parse(&text).unwrap(), "a-b-c", backend.as_ref());
        Vec::from_iter(libraries.iter().map(|it| format!("{} {}", it.name, it.version)))
    };
    assert_eq!(chosen(None), ["libtoy.so 1.0"]);
    assert_eq!(chosen(Some("gpu")), ["libtoy.so 1.0"]);
    assert_eq!(chosen(Some("npu")), ["libtoy.so 2.0", "libnpu.so 2.0"]);
}

#[test]
fn a_name_with_a_folder_and_a_misspelt_field_are_refused() {
    assert!(parse(&DECLARATION.replace("\"libtoy.so\"", "\"../libtoy.so\"")).is_err());
    assert!(parse(&DECLARATION.replace("python", "pyton")).is_err());
}

#[test]
fn every_engine_in_the_checkout_declares_its_libraries_properly() {
    let crates = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).unwrap().flatten();
    let texts = crates.filter_map(|it| fs::read_to_string(it.path().join(DECLARATIONS)).ok());
    let libraries: Vec<_> = texts.flat_map(|text| parse(&text).unwrap()).collect();
    assert!(!libraries.is_empty() && libraries.iter().all(|it| it.sha256.len() == 64));
}

#[test]
fn a_host_runner_is_found_with_the_libraries_of_its_latest_build_and_no_others() {
    let root = tempfile::tempdir().unwrap();
    let runner = root.path().join("bin/pocketbench-toy");
    for contents in ["old", "new"] {
        let (library, archive) = published(root.path(), contents);
        let cached = library.cached(&root.path().join("cache"), |_| Ok(archive)).unwrap();
        stage::beside_host_runner(&[cached], &runner).unwrap();
        fs::write(runner.with_file_name("libunrelated.so"), "").unwrap();
        assert_eq!(lookup::listed_libraries(&runner), [runner.with_file_name("libtoy.so")]);
        assert_eq!(fs::read_to_string(runner.with_file_name("libtoy.so")).unwrap(), contents);
    }
    stage::beside_host_runner(&[], &runner).unwrap();
    assert!(lookup::listed_libraries(&runner).is_empty());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_declaration_never_names_a_file_outside_its_folder(text in damaged(DECLARATION)) {
        for Library { name, .. } in parse(&text).unwrap_or_default() {
            prop_assert_eq!(Path::new("cache").join(name).parent().map(Path::to_owned), Some("cache".into()));
        }
    }
}
