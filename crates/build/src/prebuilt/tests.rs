use std::io::Write;

use pocketbench_device::lookup;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::*;
use crate::stage;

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

fn parse(text: &str) -> Vec<Library> {
    pocketbench_manifest::Manifest::parse(text).unwrap().libraries
}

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
    (Library { sha256, ..parse(DECLARATION).remove(0) }, path)
}

#[test]
fn a_library_is_downloaded_once_for_each_pin() {
    let root = tempfile::tempdir().unwrap();
    let cache = root.path().join("cache");
    fs::create_dir(&cache).unwrap();
    for contents in ["old", "new"] {
        let (library, archive) = published(root.path(), contents);
        let path = cached(&library, &cache, || Ok(archive)).unwrap();
        assert!(path.ends_with("libtoy.so"));
        assert_eq!(fs::read_to_string(&path).unwrap(), contents);
        assert_eq!(cached(&library, &cache, || panic!("downloaded again")).unwrap(), path);
    }
}

#[test]
fn a_wrong_checksum_or_a_missing_member_is_an_error_that_leaves_nothing() {
    let root = tempfile::tempdir().unwrap();
    let cache = root.path().join("cache");
    fs::create_dir(&cache).unwrap();
    let (pinned, _) = published(root.path(), "real");
    let (other, archive) = published(root.path(), "other");
    let both_sums = format!("{}, not {}", other.sha256, pinned.sha256);
    let lacking = Library { member: "absent".into(), ..other };
    for (library, cause) in [(pinned, both_sums.as_str()), (lacking, "holds no absent")] {
        let error = cached(&library, &cache, || Ok(archive.clone())).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(fs::read_dir(&cache).unwrap().count(), 0);
    }
}

#[test]
fn a_backends_library_goes_to_its_runner_alone_and_replaces_the_plain_one() {
    let own = DECLARATION.replace("\"1.0\"", "\"2.0\"\nbackend = \"npu\"");
    let text = [DECLARATION, &own, &own.replace("\"libtoy.so\"", "\"libnpu.so\"")].concat();
    let chosen = |backend: Option<&str>| {
        let backend = backend.map(|name| name.parse().unwrap());
        let declared = parse(&text);
        let libraries = select(&declared, "a-b-c", backend.as_ref());
        Vec::from_iter(
            libraries.iter().map(|library| format!("{} {}", library.name, library.version)),
        )
    };
    assert_eq!(chosen(None), ["libtoy.so 1.0"]);
    assert_eq!(chosen(Some("gpu")), ["libtoy.so 1.0"]);
    assert_eq!(chosen(Some("npu")), ["libtoy.so 2.0", "libnpu.so 2.0"]);
}

#[test]
fn a_host_runner_is_found_with_the_libraries_of_its_latest_build_and_no_others() {
    let root = tempfile::tempdir().unwrap();
    let runner = root.path().join("bin/pocketbench-toy");
    for contents in ["old", "new"] {
        let (library, archive) = published(root.path(), contents);
        let file = cached(&library, root.path(), || Ok(archive)).unwrap();
        stage::beside_host_runner(&[file], &runner).unwrap();
        fs::write(runner.with_file_name("libunrelated.so"), "").unwrap();
        assert_eq!(lookup::listed_libraries(&runner), [runner.with_file_name("libtoy.so")]);
        assert_eq!(fs::read_to_string(runner.with_file_name("libtoy.so")).unwrap(), contents);
    }
    stage::beside_host_runner(&[], &runner).unwrap();
    assert!(lookup::listed_libraries(&runner).is_empty());
}

#[test]
fn nothing_is_fetched_for_an_engine_or_a_target_that_declares_nothing() {
    let root = tempfile::tempdir().unwrap();
    assert!(fetch(&[], "a-b-c", None, root.path()).unwrap().is_empty());
    assert!(fetch(&parse(DECLARATION), "x-y-z", None, root.path()).unwrap().is_empty());
}

#[test]
fn a_name_with_a_folder_is_refused() {
    let root = tempfile::tempdir().unwrap();
    for name in ["../libtoy.so", "/libtoy.so", "lib/toy.so", "..", ""] {
        let declared = parse(&DECLARATION.replace("\"libtoy.so\"", &format!("{name:?}")));
        let error = fetch(&declared, "a-b-c", None, root.path()).unwrap_err();
        assert!(error.to_string().contains("with no folder"), "{name}");
    }
}
