//! `clean` removes our files and nothing else.

use std::os::unix::fs::symlink;

use assert_cmd::assert::OutputAssertExt;

use super::phones::{OUR_FOLDER, files_under};
use super::rig::with_phones;
use crate::fixture::stderr;

#[test]
fn our_folder_goes_and_its_neighbours_stay() {
    with_phones(1, |rig| {
        rig.add_toy(":");
        rig.run("").success();
        let neighbours = ["llama/models/a.gguf", "pocketbench-old/lock", "pocketbench.txt"];
        for name in neighbours {
            rig.phone().write(&format!("/data/local/tmp/{name}"), "mine");
        }
        for size in ["Removed 2.", "Removed 0.0 MiB"] {
            let said = stderr(&rig.pocketbench("clean").assert().success());
            assert!(said.starts_with(size), "{said}");
            assert!(!rig.phone().path(OUR_FOLDER).exists());
            assert_eq!(files_under(&rig.phone().path("/data/local/tmp")), neighbours);
        }
        rig.assert_tidy();
    });
}

#[test]
fn a_users_files_in_our_folder_stay_and_no_link_is_followed_out_of_it() {
    with_phones(1, |rig| {
        rig.add_toy(":");
        let phone = rig.phone();
        let outside = [".part-1", "album/.part-2", "photo.jpg"];
        outside.iter().for_each(|name| phone.write(&format!("/sdcard/{name}"), "mine"));
        let inside = ["index/notes", "models/mine.gguf", "notes.txt", "runners/mine/llama-bench"];
        inside.iter().for_each(|name| phone.write(&format!("{OUR_FOLDER}/{name}"), "mine"));
        let links = ["card", "models/card"];
        for link in links {
            symlink("/sdcard", phone.path(&format!("{OUR_FOLDER}/{link}"))).unwrap();
        }
        let before = phone.our_files();

        rig.run("").success();
        rig.pocketbench("clean").assert().success();
        assert_eq!(phone.our_files(), before);
        assert_eq!(files_under(&phone.path("/sdcard")), outside);
        rig.assert_tidy();
    });
}

#[test]
fn on_the_host_the_catalog_the_salt_and_strangers_stay() {
    with_phones(1, |rig| {
        rig.run("--engine llamacpp").success();
        rig.shell("cd home; mkdir -p models; touch catalog.toml notes.txt models/mine.gguf runs/mine.jsonl");
        let (salt, on_phone) = (rig.fixture.read("home/device-salt"), rig.phone().our_files());
        let kept =
            ["catalog.toml", "device-salt", "models/mine.gguf", "notes.txt", "runs/mine.jsonl"];
        assert!(files_under(&rig.fixture.path("home")).len() > kept.len());

        rig.pocketbench("clean --device host").assert().success();
        assert_eq!(files_under(&rig.fixture.path("home")), kept);
        assert_eq!(
            (rig.fixture.read("home/device-salt"), rig.phone().our_files()),
            (salt, on_phone)
        );
        rig.assert_survived("", 1);
    });
}
