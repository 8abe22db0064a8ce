//! Projectors, assistants and forecasts.

use std::collections::BTreeMap;
use std::fs;

use pocketbench_protocol::{Bytes, MediaKind};
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::convert::vision_tests;
use crate::gguf::{Metadata, TensorSpec, TensorType, Value, ValueType, key};
use crate::hub::test_server::{Reply, Server};
use crate::{Projector, Quant, hash};

const WIDTH: u32 = 64;

struct Unused;

impl Quantizer for Unused {
    fn quantize(&self, _: &Path, _: &Path, _: Quant) -> Result<()> {
        panic!("nothing here is quantised")
    }
}

fn file(metadata: &Metadata, names: &[&str]) -> Vec<u8> {
    let spec = |name: &&str| TensorSpec {
        name: (*name).to_owned(),
        dimensions: vec![8],
        kind: TensorType::F16,
    };
    let (specs, mut bytes) = (Vec::from_iter(names.iter().map(spec)), Vec::new());
    gguf::write(&mut bytes, metadata, &specs, |spec| spec, |_, out| Ok(out.write_all(&[0; 16])?))
        .unwrap();
    bytes
}

/// Its heads are 16 long.
fn model_of(architecture: &str, keys: &[(&str, u32)], tensors: &[&str]) -> Vec<u8> {
    let mut metadata = Metadata::default();
    metadata.set(key::ARCHITECTURE, architecture);
    metadata.set(key::TOKENS, Value::array(ValueType::Text, vec!["a"]));
    for &(key, value) in
        [("embedding_length", WIDTH), ("attention.head_count", 4)].iter().chain(keys)
    {
        metadata.set(&format!("{architecture}.{key}"), value);
    }
    file(&metadata, tensors)
}

fn model() -> Vec<u8> {
    model_of("llama", &[], &["token_embd.weight"])
}

fn projector(encoders: &[&str], width: u32) -> Vec<u8> {
    let mut metadata = Metadata::default();
    metadata.set(key::ARCHITECTURE, "clip");
    for encoder in encoders {
        metadata.set(&format!("clip.has_{encoder}_encoder"), true);
        metadata.set(&format!("clip.{encoder}.projector_type"), "any");
        metadata.set(&format!("clip.{encoder}.projection_dim"), width);
    }
    file(&metadata, &["mm.weight"])
}

/// `a/b` holds a model with all its extras, and `a/text` a model alone. SmolVLM is tiny, `a/down` is
/// down, and all else is refused.
fn set_up() -> (Store, Server, TempDir) {
    let mut files = BTreeMap::from([
        (("a/b", "m-Q4_0.gguf"), model()),
        (("a/b", "mmproj-F16.gguf"), projector(&["vision", "audio"], WIDTH)),
        (("a/b", "mmproj-F32.gguf"), projector(&["vision"], WIDTH)),
        (("a/b", "mtp-m-Q4_0.gguf"), model_of("gemma4-assistant", &[], &["output_norm.weight"])),
        (("a/text", "m-Q4_0.gguf"), model()),
    ]);
    let smolvlm = vision_tests::checkpoint().into_iter();
    files.extend(
        smolvlm.map(|(name, bytes)| (("HuggingFaceTB/SmolVLM-256M-Instruct", name), bytes)),
    );
    let server = Server::start(move |request| {
        let listed = (files.keys())
            .filter(|(repo, _)| request.path == format!("/api/models/{repo}/revision/main"));
        let siblings: Vec<_> = listed.map(|(_, name)| json!({ "rfilename": name })).collect();
        match request.path[1..].split_once("/resolve/main/") {
            Some(("a/down", _)) => Reply::status(503),
            Some(name) if files.contains_key(&name) => Reply::file(request, &files[&name]),
            _ if siblings.is_empty() => Reply::status(403),
            _ => Reply::file(request, json!({ "siblings": siblings }).to_string().as_bytes()),
        }
    });
    let home = tempfile::tempdir().unwrap();
    let entry = "[[model]]\nname = 'mine'\nrepo = 'a/b'\nlicence = 'mit'\ndefault_quant = 'q4_0'\n\
        files.q4_0 = 'm-Q4_0.gguf'\nassistant = 'mtp-m-Q4_0.gguf'\n\
        projector = { file = 'mmproj-F32.gguf', takes = ['image'] }";
    fs::write(home.path().join("catalog.toml"), entry).unwrap();
    let store = Store::with_hub(home.path().to_owned(), server.settings(&home.path().join("hub")));
    (store, server, home)
}

fn put(home: &TempDir, name: &str, contents: &[u8]) -> String {
    let path = home.path().join(name);
    fs::write(&path, contents).unwrap();
    path.display().to_string()
}

fn default_projector(store: &Store, model: &str) -> Result<Option<Projector>> {
    let Some(source) = store.projector_of(&store.resolve(model)?)? else { return Ok(None) };
    store.preflight(&[], &[&source])?;
    store.prepare_projector(&source)
}

#[test]
fn a_files_projector_is_the_one_beside_it_that_fits() {
    let (store, server, home) = set_up();
    let model = put(&home, "m-Q4_0.gguf", &model());
    put(&home, "mmproj-m-f16.gguf", &projector(&["vision"], 2 * WIDTH));
    put(&home, "._mmproj-m-f16.gguf", b"macOS");
    assert!(default_projector(&store, &model).unwrap().is_none());

    let bytes = projector(&["audio"], WIDTH);
    let path = put(&home, "mmproj-x-f16.gguf", &bytes);
    let found = default_projector(&store, &model).unwrap().unwrap();
    assert_eq!((found.file.path, found.takes), (path.into(), vec![MediaKind::Audio]));
    assert_eq!(
        (found.info.sha256, found.info.bytes.0),
        (hash::of_bytes(&bytes), bytes.len() as u64)
    );

    let error = || format!("{:#}", default_projector(&store, &model).unwrap_err());
    put(&home, "mmproj-y-f16.gguf", &bytes);
    assert!(error().ends_with("(mmproj-x-f16.gguf, mmproj-y-f16.gguf): name one with --mmproj"));
    put(&home, "mmproj-m-f16.gguf", &bytes[..bytes.len() - 20]);
    assert!(error().contains("truncated"), "{}", error());
    assert!(server.requests().is_empty());
}

#[test]
fn a_model_and_a_projector_do_not_pass_for_each_other() {
    let (store, _server, home) = set_up();
    let error = |name: &str| format!("{:#}", store.resolve_projector(name).unwrap_err());
    assert!(error(&put(&home, "mmproj.gguf", &model())).contains("no image or audio encoder"));
    assert!(error("gone.gguf").contains("no such file"));
    assert!(error("hf:a/b").contains("hf:owner/repo/file.gguf"));
    let path = put(&home, "m.gguf", &projector(&["vision"], WIDTH));
    store.resolve_projector(&path).unwrap();
    assert!(format!("{:#}", store.resolve(&path).unwrap_err()).contains("mmproj file"));
}

#[test]
fn a_repositorys_projector_is_settled_by_the_hub_or_else_by_the_cache() {
    let (mut store, server, _home) = set_up();
    assert!(default_projector(&store, "hf:a/text").unwrap().is_none());
    let takes = |store: &Store, name| default_projector(store, name).unwrap().unwrap().takes;
    assert_eq!(takes(&store, "hf:a/b:q4_0"), [MediaKind::Image, MediaKind::Audio]);
    let requests = server.requests().len();
    store.hub.offline = true;
    assert_eq!(takes(&store, "hf:a/b/m-Q4_0.gguf").len(), 2);
    assert!(default_projector(&store, "hf:a/text").is_err());
    assert_eq!(server.requests().len(), requests);
}

#[test]
fn a_catalog_entry_names_its_extras_and_a_cached_assistant_is_not_the_model() {
    let (store, _server, _home) = set_up();
    assert_eq!(default_projector(&store, "mine").unwrap().unwrap().takes, [MediaKind::Image]);
    let assistant = store.assistant_of(&store.resolve("mine").unwrap()).unwrap().unwrap();
    assert_eq!(
        store.prepare(&assistant, &Unused).unwrap().info.architecture.unwrap(),
        "gemma4-assistant"
    );
    let model = store.prepare(&store.resolve("hf:a/b:q4_0").unwrap(), &Unused).unwrap();
    assert_eq!(model.name, "m-Q4_0");

    let synthetic = store.resolve_synthetic("smolvlm-256m").unwrap();
    assert_eq!(store.projector_of(&synthetic).unwrap(), None);
    assert!(store.resolve_synthetic("gemma-4-e2b").unwrap_err().to_string().contains("shape"));
    let refused = default_projector(&store, "gemma-4-e2b").unwrap_err().to_string();
    assert!(refused.contains("mmproj-gemma") && refused.contains("403"), "{refused}");
}

#[test]
fn mtp_layers_hold_no_cache_of_the_models() {
    let (store, _server, home) = set_up();
    let figures = |bytes: Vec<u8>| {
        let source = store.resolve(&put(&home, "m.gguf", &bytes)).unwrap();
        let model = store.prepare(&source, &Unused).unwrap();
        assert!(model.info.fingerprint.is_some());
        model.memory_need(1).unwrap().kv_cache_bytes.0
    };
    let one_layer = 2 * 2 * u64::from(WIDTH);
    let layers =
        ["blk.0.attn_qkv.weight", "blk.0.ssm_a", "blk.1.attn_k.weight", "blk.2.attn_k.weight"];
    let keys = |key, count| [("block_count", 3), (key, count)];
    let qwen = model_of("qwen35", &keys("nextn_predict_layers", 1), &layers);
    assert_eq!(figures(qwen), one_layer);
    let gemma = model_of("gemma4", &keys("attention.shared_kv_layers", 1), &layers[2..]);
    assert_eq!(figures(gemma), one_layer);
    let assistant =
        model_of("gemma4-assistant", &keys("nextn_predict_layers", 3), &["blk.0.attn_q.weight"]);
    assert_eq!(figures(assistant), 0);
}

#[test]
fn forecasts_add_up_to_what_is_then_fetched_and_write_nothing() {
    let (store, server, home) = set_up();
    let model = store.resolve("smolvlm-256m:f16").unwrap();
    let projector = store.projector_of(&model).unwrap().unwrap();
    let forecasts = || [store.forecast(&model), store.forecast_projector(&projector)];
    let download: u64 = forecasts().map(|forecast| forecast.download.unwrap().0).iter().sum();
    assert_eq!(
        download,
        vision_tests::checkpoint().values().map(|file| file.len() as u64).sum::<u64>()
    );
    assert!(forecasts().iter().all(|forecast| Some(forecast.to_make) == forecast.bytes));
    assert_eq!(fs::read_dir(&home).unwrap().count(), 1);

    let sizes = [
        store.prepare(&model, &Unused).unwrap().info.bytes.unwrap(),
        store.prepare_projector(&projector).unwrap().unwrap().info.bytes,
    ];
    let requests = server.requests().len();
    for (forecast, size) in forecasts().into_iter().zip(sizes) {
        assert_eq!((forecast.download, forecast.to_make), (Ok(Bytes(0)), Bytes(0)));
        assert_eq!((forecast.bytes, forecast.quant.as_deref()), (Some(size), Some("f16")));
    }
    assert_eq!(server.requests().len(), requests);
}

#[test]
fn a_published_file_is_sized_by_the_hub_or_else_by_its_shape() {
    let (store, server, _home) = set_up();
    let forecast = |name| store.forecast(&store.resolve(name).unwrap());
    assert!(forecast("hf:a/down/m.gguf").download.unwrap_err().contains("503"));
    assert_eq!(server.requests().len(), 1);

    let (told, size) = (forecast("hf:a/b"), Bytes(model().len() as u64));
    assert_eq!((&*told.name, told.quant.as_deref().unwrap()), ("m-Q4_0", "q4_0"));
    assert_eq!((told.download, told.bytes, told.parameters), (Ok(size), Some(size), None));

    let refused = forecast("qwen3-0.6b");
    assert!(refused.download.unwrap_err().contains("403"));
    assert_eq!((refused.parameters, refused.to_make), (Some(596_049_920), Bytes(0)));
    assert!((350 << 20..400 << 20).contains(&refused.bytes.unwrap().0));
    let [f16, q4_0] = ["smollm2-360m:f16", "smollm2-360m:q4_0"].map(forecast);
    assert_eq!(q4_0.to_make.0, f16.to_make.0 + q4_0.bytes.unwrap().0);
}
