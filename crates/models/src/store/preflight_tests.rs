//! The checks on a whole plan.

use std::fs;

use pocketbench_protocol::Bytes;
use tempfile::TempDir;

use super::space::Disk;
use super::*;
use crate::hub::test_server::{COMMIT, Reply, Server};
use crate::{Quant, convert, hash, synthetic};

/// Of every file on the hub.
const SIZE: u64 = 6400;

const CATALOG: &str = "
    [[model]]
    name = 'published'
    repo = 'a/b'
    licence = 'mit'
    default_quant = 'f16'
    files = { f16 = 'm.gguf' }
    [[model]]
    name = 'converted'
    repo = 'HuggingFaceTB/checkpoint'
    licence = 'mit'
    default_quant = 'q4_0'
    pre_tokenizer = 'smollm'
    [[model]]
    name = 'closed'
    repo = 'gated/c'
    licence = 'mit'
    default_quant = 'f16'
    files = { f16 = 'm.gguf' }";

fn contents(file: &str) -> Vec<u8> {
    file.bytes().cycle().take(SIZE as usize).collect()
}

fn set_up() -> (Store, Server, TempDir) {
    let mut checkpoint = convert::tests::checkpoint();
    checkpoint.values_mut().for_each(|file| file.resize(SIZE as usize, b' '));
    let server = Server::start(move |request| match &*request.path {
        path if path.contains("/HuggingFaceTB/") => Reply::repo(request, &checkpoint),
        path if path.contains("/gated/") => Reply::status(401),
        path if path.contains("/absent/") => Reply::status(404),
        path if path.starts_with("/api/") => {
            Reply::file(request, br#"{"siblings": [{"rfilename": "m.gguf"}]}"#)
        }
        path => Reply::file(request, &contents(path.rsplit('/').next().unwrap())),
    });
    let home = tempfile::tempdir().unwrap();
    let hub = home.path().join("hub");
    save(&home.path().join("catalog.toml"), CATALOG.as_bytes());
    fs::create_dir(&hub).unwrap();
    (Store::with_hub(home.path().to_owned(), server.settings(&hub)), server, home)
}

fn save(path: &Path, contents: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

fn resolve(store: &Store, names: &[&str]) -> Vec<Source> {
    names.iter().map(|name| store.resolve(name).unwrap()).collect()
}

fn check(store: &Store, sources: &[Source], free: u64) -> Result<()> {
    store.preflight_on(&Vec::from_iter(sources), &[], &|_| Some(Disk { id: 0, free }))
}

#[track_caller]
fn assert_needs(store: &Store, sources: &[Source], bytes: u64) {
    check(store, sources, bytes).unwrap();
    let error = check(store, sources, bytes - 1).unwrap_err().to_string();
    assert!(error.contains("free at least 1 B more"), "{error}");
}

fn path(store: &Store, name: &str) -> PathBuf {
    let Ok(Supply::Made(recipe)) = store.supply(&store.resolve(name).unwrap()) else {
        unreachable!()
    };
    store.likely_shelf(&recipe).path(recipe.quant)
}

#[test]
fn every_model_that_the_hub_refuses_is_named_in_one_line_before_any_download() {
    let (store, server, _home) = set_up();
    let names = ["published", "closed", "closed:q4_0", "hf:absent/e/m.gguf", "hf:gated/d"];
    let error = check(&store, &resolve(&store, &names), u64::MAX).unwrap_err().to_string();
    assert_eq!(
        error,
        "can't download gated/c/m.gguf for closed, gated/d: access was refused (401 Unauthorized): \
         check the name, and if the model is gated or private, accept its licence on its page and set \
         HF_TOKEN; can't download \
         absent/e/m.gguf: the hub has no such file or repository (404 Not Found): check the name and \
         HF_ENDPOINT"
    );
    assert!(server.requests().iter().all(|asked| !asked.is_get || asked.path.starts_with("/api/")));
    assert!(!store.folder.exists());
}

#[test]
fn a_bad_token_being_offline_and_a_full_disk_each_give_their_remedy() {
    let (mut store, _server, _home) = set_up();
    let sources = resolve(&store, &["closed", "published"]);
    store.hub.token = Some("expired".into());
    let error = check(&store, &sources, 0).unwrap_err().to_string();
    assert!(error.contains("(HF_TOKEN) is valid") && error.contains("not enough space"), "{error}");
    store.hub.offline = true;
    let error = check(&store, &sources, 0).unwrap_err().to_string();
    assert!(error.contains("for closed, a/b for published: it is not in"), "{error}");
}

#[test]
fn a_download_counts_once_with_all_its_shards_and_less_what_has_arrived() {
    let (store, _server, home) = set_up();
    let names = ["published", "hf:a/b", "hf:a/b/m.gguf", "hf:a/b/s-00002-of-00002.gguf"];
    let sources = resolve(&store, &names);
    assert_needs(&store, &sources, 3 * SIZE);
    let blob = home.path().join("hub/models--a--b/blobs").join(hash::of_bytes(&contents("m.gguf")));
    save(&blob.with_extension("incomplete"), &[0; 400]);
    assert_needs(&store, &sources, 3 * SIZE - 400);
    save(&blob, &contents("m.gguf"));
    assert_needs(&store, &sources, 2 * SIZE);
}

#[test]
fn quantised_files_count_with_the_original_and_the_conversion_that_they_share() {
    let (store, server, _home) = set_up();
    let sources = resolve(&store, &["published:q8_0", "published:q4_0"]);
    assert_needs(&store, &sources, SIZE + 100 * (34 + 18));
    let sources = resolve(&store, &["converted:q8_0", "converted:q4_0", "converted:f16"]);
    // Its rows are too short for blocks, so each file is as large as the f16 one.
    assert_needs(&store, &sources, 4 * SIZE + 3 * (528 * 2 + 24 * 4));

    let requests = server.requests().len();
    save(&path(&store, "converted:f16"), b"");
    synthetic::write_tiny(&path(&store, "converted:f16"), Quant::F16).unwrap();
    save(&path(&store, "converted:q4_0").with_extension("partial"), &[0; 50]);
    let bytes = |quant| synthetic::bytes(&synthetic::TINY, quant);
    assert_needs(&store, &sources, bytes(Quant::Q8_0) + bytes(Quant::Q4_0) - 50);
    assert_eq!(server.requests().len(), requests);
}

#[test]
fn a_known_shape_gives_the_size_of_converted_and_synthetic_files() {
    let (store, _server, _home) = set_up();
    let (matrices, norms) = (49152 * 576 + 30 * 576 * (2 * 576 + 2 * 192 + 3 * 1536), 61 * 576);
    let sources = [store.resolve_synthetic("smollm2-135m:q8_0").unwrap()];
    assert_needs(&store, &sources, matrices / 32 * 34 + norms * 4);
    let sources = resolve(&store, &["smollm2-135m:f16"]);
    assert_needs(&store, &sources, 4 * SIZE + matrices * 2 + norms * 4);
}

#[test]
fn two_disks_are_judged_apart_and_an_unknown_one_not_at_all() {
    let (store, _server, _home) = set_up();
    let source = store.resolve("published:q4_0").unwrap();
    let on_two = |hub, home| {
        store.preflight_on(&[&source], &[], &|folder| {
            let (id, free) = if folder.ends_with("hub") { (0, hub) } else { (1, home) };
            Some(Disk { id, free })
        })
    };
    on_two(SIZE, 1800).unwrap();
    assert!(on_two(SIZE - 1, SIZE).unwrap_err().to_string().contains("point HF_HUB_CACHE at"));
    assert!(on_two(SIZE, 1799).unwrap_err().to_string().contains("point POCKETBENCH_HOME at"));
    store.preflight_on(&[&source], &[], &|_| None).unwrap();
}

#[test]
fn what_is_cached_needs_no_network_and_no_room() {
    let (store, server, home) = set_up();
    let repo = home.path().join("hub/models--a--b");
    save(&repo.join("refs/main"), COMMIT.as_bytes());
    let file = repo.join("snapshots").join(COMMIT).join("m.gguf");
    save(&file, b"");
    synthetic::write_tiny(&file, Quant::F16).unwrap();
    save(&path(&store, "converted"), b"GGUF");
    let names = ["published", "converted", "hf:a/b", "hf:a/b/m.gguf", file.to_str().unwrap()];
    check(&store, &resolve(&store, &names), 0).unwrap();
    assert!(server.requests().is_empty());
}

#[cfg(unix)]
#[test]
fn the_real_disk_has_room_for_a_byte_but_not_for_everything() {
    let (store, _server, _home) = set_up();
    store.check_room_to_derive(Bytes(1)).unwrap();
    let error = store.check_room_to_derive(Bytes(u64::MAX)).unwrap_err().to_string();
    assert!(error.starts_with("not enough space") && error.contains("POCKETBENCH_HOME"), "{error}");
}
