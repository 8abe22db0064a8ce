use std::os::unix::fs::MetadataExt;

use sha2::{Digest, Sha256};

use super::*;

fn local(name: &str, text: &str) -> PathBuf {
    let path = scratch().join(name);
    write(&path, text);
    path
}

fn hash(path: &Path) -> String {
    hex::encode(Sha256::digest(fs::read(path).unwrap()))
}

#[test]
fn any_file_name_stays_text() {
    with_phones(1, &[], || {
        let names =
            ["a b.gguf", "it's \"x\"", "$(touch x)`id`;*", "-rf", "模型 é\\!", "a\nb", "{a,b}~"];
        let paths = names.map(|name| local(name, name));
        let hashes = paths.each_ref().map(|path| hash(path));
        let files: Vec<_> =
            paths.iter().zip(&hashes).map(|(path, hash)| (&**path, &**hash)).collect();
        let installed = phone().install_model(&files).unwrap();

        let folder = on_phone(&installed[0]).parent().unwrap().to_owned();
        assert_eq!(fs::read_dir(&folder).unwrap().count(), names.len());
        for (name, path) in names.iter().zip(&installed) {
            assert!(path.starts_with("/data/local/tmp/pocketbench/"), "{path}");
            assert_eq!(on_phone(path), folder.join(name));
            assert_eq!(fs::read_to_string(on_phone(path)).unwrap(), *name);
        }
        let intact =
            Vec::from_iter(installed.iter().zip(&hashes).map(|(path, hash)| (&**path, &**hash)));
        assert_eq!(phone().lease().unwrap().unwrap().intact(&intact).unwrap(), [true; 7]);
        assert_eq!(phone().install_model(&files).unwrap(), installed);
    });
}

#[test]
fn a_file_is_pushed_again_only_if_it_changed_or_is_not_whole() {
    with_phones(1, &[], || {
        let (phone, model) = (phone(), local("m.gguf", "first"));
        let install = || on_phone(&phone.install_model(&[(&model, &hash(&model))]).unwrap()[0]);
        let copy = install();
        // While it is open, no other file can get its inode number.
        let open = fs::File::open(&copy).unwrap();
        assert_eq!(install().metadata().unwrap().ino(), open.metadata().unwrap().ino());

        for changed in ["fir", "fyrst"] {
            fs::write(&copy, changed).unwrap();
            assert_eq!(fs::read_to_string(install()).unwrap(), "first");
        }

        write(&model, "other");
        assert_eq!(fs::read_to_string(install()).unwrap(), "other");
    });
}

#[test]
fn a_full_disk_is_reported_with_the_sizes() {
    with_phones(1, &[], || {
        shell(r#"mount -t tmpfs -o size=1m none "$VIRTUAL_PHONE_ROOT/data/local/tmp""#);
        let model = local("m.gguf", &"x".repeat(3 << 20));
        let refusal = phone().install_model(&[(&model, "1")]);
        assert_refused(refusal, &["out of storage", "3.0 MiB needed, 1.0 MiB free"]);
    });
}

#[test]
fn a_disk_that_fills_during_a_push_keeps_no_part_of_the_file() {
    with_phones(1, &[], || {
        shell(r#"mount -t tmpfs -o size=1m none "$VIRTUAL_PHONE_ROOT/data/local/tmp""#);
        // Together they are exactly the free space, but a file takes whole blocks.
        let (small, large) = (local("small", "x"), local("large", &"x".repeat((1 << 20) - 1)));
        let refusal = phone().install_model(&[(&small, &hash(&small)), (&large, &hash(&large))]);
        assert_refused(refusal, &["out of storage", "while large was pushed"]);
        shell(
            r#"[ "$(find "$VIRTUAL_PHONE_ROOT"/data/*/*/*/models -type f -printf %f)" = small ]"#,
        );
    });
}

#[test]
fn files_that_are_missing_or_share_a_name_are_refused() {
    with_phones(1, &[], || {
        let (a, b) = (local("a/m", "1"), local("b/m", "2"));
        assert_refused(phone().install_model(&[(&a, "1"), (&b, "2")]), &["two files are named"]);
        assert_refused(phone().install_model(&[(Path::new("gone"), "1")]), &["cannot read gone"]);
    });
}
