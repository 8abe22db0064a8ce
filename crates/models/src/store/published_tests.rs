//! GGUFs that others made: split, and on the hub.

use std::collections::BTreeMap;
use std::fs;

use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::gguf::{Metadata, Tensor, Value, key};
use crate::hub::test_server::{Reply, Server};
use crate::synthetic::write_tiny;
use crate::{Quant, gguf, hash};

const SHARDS: [&str; 3] =
    ["m-00001-of-00003.gguf", "m-00002-of-00003.gguf", "m-00003-of-00003.gguf"];

/// Checks that it is given a whole f16 model.
struct Regenerate;

impl Quantizer for Regenerate {
    fn quantize(&self, source: &Path, target: &Path, quant: Quant) -> Result<()> {
        assert_eq!(gguf::open_shards(source)?.header.quant(), "f16");
        write_tiny(target, quant)
    }
}

/// A model as one file, and as three shards with its tensors reversed and none in the first.
fn model(quant: Quant) -> (Vec<u8>, Vec<Vec<u8>>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    write_tiny(file.path(), quant).unwrap();
    let (mut header, whole) = (gguf::open(file.path()).unwrap(), fs::read(&file).unwrap());
    header.tensors.reverse();
    let shard = |(index, tensors): (usize, &[Tensor])| {
        let mut metadata = if index == 0 { header.metadata.clone() } else { Metadata::default() };
        metadata.set(key::SPLIT_INDEX, Value::U16(index as u16));
        metadata.set(key::SPLIT_COUNT, Value::U16(3));
        metadata.set(key::SPLIT_TENSORS, header.tensors.len() as i32);
        let mut bytes = Vec::new();
        gguf::write(
            &mut bytes,
            &metadata,
            tensors,
            |tensor| &tensor.spec,
            |tensor, output| {
                let range = tensor.range().unwrap();
                Ok(output.write_all(&whole[range.start as usize..range.end as usize])?)
            },
        )
        .unwrap();
        bytes
    };
    let parts = [&[], &header.tensors[..5], &header.tensors[5..]];
    let shards = parts.into_iter().enumerate().map(shard).collect();
    (whole, shards)
}

/// A hub whose repository `a/b` holds a split f16, a q8_0 and a projector.
fn set_up() -> (Store, Server, TempDir) {
    let mut files: BTreeMap<_, _> =
        SHARDS.map(|name| format!("F16/{name}")).into_iter().zip(model(Quant::F16).1).collect();
    files.insert("my model-Q8_0.gguf".into(), model(Quant::Q8_0).0);
    files.insert("mmproj-Q8_0.gguf".into(), Vec::new());
    let siblings: Vec<_> = files.keys().map(|name| json!({ "rfilename": name })).collect();
    let listing = json!({ "siblings": siblings }).to_string();
    let server = Server::start(move |request| {
        let name = request.path.trim_start_matches("/a/b/resolve/main/").replace("%20", " ");
        match (&*request.path, files.get(&name)) {
            ("/api/models/a/b/revision/main", _) => Reply::file(request, listing.as_bytes()),
            ("/api/models/a/odd/revision/main", _) => Reply::file(request, b"[]"),
            (_, Some(contents)) => Reply::file(request, contents),
            _ => Reply::status(401),
        }
    });
    let home = tempfile::tempdir().unwrap();
    let settings = server.settings(&home.path().join("hub"));
    (Store::with_hub(home.path().to_owned(), settings), server, home)
}

fn prepare(store: &Store, name: &str) -> Result<Model> {
    store.prepare(&store.resolve(name)?, &Regenerate)
}

fn error(store: &Store, name: &str) -> String {
    format!("{:#}", prepare(store, name).unwrap_err())
}

fn save(home: &TempDir, name: &str, contents: &[u8]) -> String {
    let path = home.path().join(name);
    fs::write(&path, contents).unwrap();
    path.display().to_string()
}

#[test]
fn any_shard_gives_the_whole_model_with_the_same_fingerprint() {
    let ((store, _server, home), (mut whole, shards)) = (set_up(), model(Quant::Q4_0Pure));
    let single = prepare(&store, &save(&home, "one.gguf", &whole)).unwrap();
    let paths: Vec<_> =
        SHARDS.iter().zip(&shards).map(|(name, shard)| save(&home, name, shard)).collect();
    let split = prepare(&store, &paths[2]).unwrap();

    assert_eq!((&*split.name, &*split.quant), ("m", "q4_0-pure"));
    assert!(split.files.iter().map(|file| file.path.display().to_string()).eq(paths));
    let hashes: String = shards.iter().map(|shard| hash::of_bytes(shard)).collect();
    assert_eq!(split.info.sha256.unwrap(), hash::of_bytes(hashes.as_bytes()));
    assert_eq!(split.info.bytes.unwrap().0, shards.concat().len() as u64);
    assert_eq!(split.info.parameters, single.info.parameters);
    assert_eq!(split.info.fingerprint, single.info.fingerprint);

    *whole.last_mut().unwrap() ^= 1;
    let altered = prepare(&store, &save(&home, "one.gguf", &whole)).unwrap();
    assert_ne!(altered.info.fingerprint, single.info.fingerprint);
}

#[test]
fn a_missing_truncated_or_misnamed_shard_is_named() {
    let ((store, _server, home), (_, shards)) = (set_up(), model(Quant::Q4_0));
    let first = save(&home, SHARDS[0], &shards[0]);
    save(&home, SHARDS[2], &shards[2]);
    assert!(error(&store, &first).contains("shard 'm-00002-of-00003.gguf' is missing"));
    save(&home, SHARDS[1], &shards[1][..5000]);
    assert!(error(&store, &first).contains("shard 'm-00002-of-00003.gguf': truncated"));
    save(&home, SHARDS[1], &shards[2]);
    assert!(error(&store, &first).contains("'m-00002-of-00003.gguf' is not the one"));
    assert!(
        error(&store, &save(&home, "m.gguf", &shards[0])).contains("one of 3 shards, but renamed")
    );
}

#[test]
fn a_hub_model_is_found_by_file_or_quantisation_and_then_needs_no_network() {
    let (mut store, server, _home) = set_up();
    let later_shard = format!("hf:a/b/F16/{}", SHARDS[1]);
    let split = prepare(&store, &later_shard).unwrap();
    assert_eq!((&*split.name, split.files.len()), ("m", 3));
    store.hub.offline = true;
    assert_eq!(prepare(&store, "hf:a/b").unwrap().files, split.files);
    assert!(error(&store, "hf:a/b:iq3_m").contains("HF_HUB_OFFLINE"));
    store.hub.offline = false;
    assert!(
        error(&store, "hf:a/b").ends_with("one of F16/m-00001-of-00003.gguf, my model-Q8_0.gguf")
    );
    assert_eq!(prepare(&store, "hf:a/b:Q8_0").unwrap().name, "my model-Q8_0");

    let requests = server.requests().len();
    for name in [&*later_shard, "hf:a/b:f16"] {
        assert_eq!(prepare(&store, name).unwrap().files, split.files);
    }
    assert_eq!(server.requests().len(), requests);
}

#[test]
fn a_repository_that_cannot_be_listed_says_why() {
    let (store, _server, _home) = set_up();
    assert!(error(&store, "hf:a/gated").contains("set HF_TOKEN"));
    assert!(error(&store, "hf:a/odd").contains("not a list of files"));
}

#[test]
fn a_catalog_model_is_downloaded_where_published_and_otherwise_quantised() {
    let (store, _server, home) = set_up();
    let entry = format!(
        "[[model]]\nname = 'mine'\nrepo = 'a/b'\nlicence = 'mit'\ndefault_quant = 'q8_0'\n\
         files = {{ q8_0 = 'my model-Q8_0.gguf', f16 = 'F16/{}' }}",
        SHARDS[0]
    );
    save(&home, "catalog.toml", entry.as_bytes());
    let prepared = || store.catalog().unwrap().pop().unwrap().prepared;
    let model = prepare(&store, "mine").unwrap();
    assert_eq!((&*model.name, &*model.quant, prepared()), ("mine", "q8_0", vec![Quant::Q8_0]));

    fs::write(&model.files[0].path, "GGUF").unwrap();
    assert_eq!(prepared(), []);
    assert_eq!(prepare(&store, "mine").unwrap().files, model.files);

    assert_eq!(prepare(&store, "mine:q4_0-pure").unwrap().quant, "q4_0-pure");
    assert_eq!(prepared(), [Quant::F16, Quant::Q8_0, Quant::Q4_0Pure]);
    assert!(store.resolve_synthetic("mine").unwrap_err().to_string().contains("[model.shape]"));
}
