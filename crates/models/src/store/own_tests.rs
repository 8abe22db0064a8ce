//! The user's own checkpoints and GGUFs, on disk and on the hub, in any quantisation.

use std::fs;

use pocketbench_protocol::Bytes;
use tempfile::TempDir;

use super::*;
use crate::Quant;
use crate::convert::tests::{Files, TENSORS, checkpoint, edited, safetensors, save, sharded};
use crate::gguf::key;
use crate::hub::test_server::{Reply, Server};
use crate::synthetic::{self, write_tiny};

/// Copies the file under another label.
struct Relabel;

impl Quantizer for Relabel {
    fn quantize(&self, source: &Path, target: &Path, quant: Quant) -> Result<()> {
        let (mut bytes, label) = (fs::read(source)?, key::FILE_TYPE.as_bytes());
        let at = bytes.windows(label.len()).position(|window| window == label).unwrap();
        bytes[at + label.len() + 4] = synthetic::file_type(quant)? as u8;
        Ok(fs::write(target, bytes)?)
    }
}

/// The store, a hub whose every repository holds `files`, and a folder with the home in it.
fn set_up(files: Files) -> (Store, Server, TempDir) {
    let server = Server::start(move |request| Reply::repo(request, &files));
    let root = tempfile::tempdir().unwrap();
    let hub = server.settings(&root.path().join("hub"));
    (Store::with_hub(root.path().join("home"), hub), server, root)
}

fn folder(root: &TempDir, name: &str, files: &Files) -> String {
    save(&root.path().join(name), files);
    root.path().join(name).display().to_string()
}

fn tiny(quant: Quant) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    write_tiny(file.path(), quant).unwrap();
    fs::read(file).unwrap()
}

fn prepare(store: &Store, name: &str) -> Result<Model> {
    let source = store.resolve(name)?;
    store.preflight(&[&source], &[])?;
    store.prepare(&source, &Relabel)
}

fn error(store: &Store, name: &str) -> String {
    format!("{:#}", prepare(store, name).unwrap_err())
}

fn in_quant(store: &Store, name: &str, quant: Quant) -> String {
    let source = store.resolve(name).unwrap().in_quant(quant).unwrap();
    store.prepare(&source, &Relabel).unwrap().full_name()
}

fn full_precision(store: &Store, name: &str) -> Option<String> {
    let source = store.full_precision_of(&store.resolve(name).unwrap()).unwrap()?;
    store.preflight(&[&source], &[]).unwrap();
    Some(store.prepare(&source, &Relabel).unwrap().full_name())
}

#[test]
fn a_checkpoint_is_kept_by_its_contents_and_cleaned_away() {
    let (store, server, root) = set_up(Files::new());
    let ours = folder(&root, "a/our model", &checkpoint());
    let first = prepare(&store, &ours).unwrap();
    assert_eq!(first.full_name(), "our model:q4_k_m");
    assert_eq!(fs::read_dir(&ours).unwrap().count(), checkpoint().len());
    let copy = folder(&root, "b/our model", &checkpoint());
    assert_eq!(prepare(&store, &format!("{copy}/:Q4_K_M")).unwrap().files, first.files);

    fs::write(format!("{copy}/model.safetensors"), safetensors(&TENSORS, 2.0)).unwrap();
    assert_ne!(prepare(&store, &copy).unwrap().info.fingerprint, first.info.fingerprint);
    assert_eq!(prepare(&store, &ours).unwrap().files, first.files);
    fs::write(format!("{ours}/chat_template.jinja"), "new").unwrap();
    assert_ne!(prepare(&store, &ours).unwrap().sha256(), first.sha256());

    store.clean().unwrap();
    assert!(!store.folder.exists() && server.requests().is_empty());
}

#[test]
fn weights_that_are_saved_again_meanwhile_are_not_kept() {
    struct Retrain(String);
    impl Quantizer for Retrain {
        fn quantize(&self, source: &Path, target: &Path, quant: Quant) -> Result<()> {
            fs::write(format!("{}/model.safetensors", self.0), safetensors(&TENSORS, 2.0))?;
            Relabel.quantize(source, target, quant)
        }
    }
    let (store, _server, root) = set_up(Files::new());
    let ours = folder(&root, "ours", &checkpoint());
    let error = store.prepare(&store.resolve(&ours).unwrap(), &Retrain(ours)).unwrap_err();
    assert!(format!("{error:#}").contains("changed while being read"), "{error:#}");
}

#[test]
fn an_onnx_export_stays_one_unless_a_quantisation_is_asked_of_it() {
    let (store, _server, root) = set_up(Files::new());
    let cases: [(&[_], _); _] = [
        (&["model.onnx"], false),
        (&["genai_config.json"], false),
        (&["onnx/model.onnx"], false),
        (&["onnx/model.onnx", "onnx/model_q4.onnx"], true),
    ];
    for (index, (names, is_checkpoint)) in cases.into_iter().enumerate() {
        let files = checkpoint().into_iter().chain(names.iter().map(|&name| (name, Vec::new())));
        let path = folder(&root, &index.to_string(), &files.collect());
        assert_eq!(crate::is_checkpoint(path.as_ref()), is_checkpoint);
        assert_eq!(store.resolve(&path).is_ok(), is_checkpoint);
        store.resolve(&format!("{path}:q8_0")).unwrap();
    }
}

#[test]
fn a_full_precision_gguf_gives_every_quantisation_under_one_name() {
    let (store, _server, root) = set_up(Files::new());
    let files = [("Ours-FP16-v2.gguf", tiny(Quant::F16)), ("Ours-Q8_0.gguf", tiny(Quant::Q8_0))];
    let folder = folder(&root, "models", &files.into());
    let [f16, q8_0] = ["FP16-v2", "Q8_0"].map(|end| format!("{folder}/Ours-{end}.gguf"));
    assert_eq!(prepare(&store, &f16).unwrap().name, "Ours-FP16-v2");
    assert_eq!(in_quant(&store, &f16, Quant::F16), "Ours-v2:f16");
    assert_eq!(in_quant(&store, &format!("{f16}:q6_k"), Quant::Q4_0), "Ours-v2:q4_0");
    assert_eq!(full_precision(&store, &format!("{f16}:q4_0")).unwrap(), "Ours-v2:f16");
    assert_eq!(full_precision(&store, &f16).unwrap(), "Ours-FP16-v2:f16");

    assert_eq!(in_quant(&store, &q8_0, Quant::Q8_0), "Ours:q8_0");
    assert!(error(&store, &format!("{q8_0}:q4_0")).contains("already quantised to q8_0"));
    assert_eq!(full_precision(&store, &q8_0), None);
}

#[test]
fn a_quantisation_is_named_by_a_suffix_or_by_a_quantised_file() {
    let (store, _server, root) = set_up(Files::new());
    let mut files = checkpoint();
    files.extend([("a.gguf", tiny(Quant::F16)), ("b.gguf", tiny(Quant::Q4_0))]);
    let ours = folder(&root, "ours", &files);
    let names_quant = |name: &str| store.resolve(name).unwrap().names_quant();
    let open = [&ours, &format!("{ours}/a.gguf"), "smollm2-135m", "hf:a/b", "hf:a/b/m-BF16.gguf"];
    for name in open {
        assert!(!names_quant(name) && names_quant(&format!("{name}:q4_0")), "{name}");
    }
    assert!(names_quant(&format!("{ours}/b.gguf")) && names_quant("hf:a/b/m-Q8_0.gguf"));
    assert_eq!(store.resolve("smollm2-135m").unwrap(), store.resolve("smollm2-135m:q4_0").unwrap());
}

#[test]
fn a_forecast_gives_the_size_of_what_is_then_made() {
    let (store, _server, root) = set_up(sharded());
    let mut files = sharded();
    files.insert("m.gguf", tiny(Quant::F16));
    let ours = folder(&root, "ours", &files);
    let forecast = |name: &str| store.forecast(&store.resolve(name).unwrap());
    for quant in Quant::ALL.into_iter().skip(1) {
        let bytes = Bytes(synthetic::bytes(&synthetic::TINY, quant));
        let told = forecast(&format!("{ours}/m.gguf:{quant}"));
        assert_eq!((&*told.name, told.bytes, told.to_make), ("m", Some(bytes), bytes));
    }
    let download = sharded().values().map(|file| file.len() as u64).sum();
    for (name, download) in [(&*ours, 0), ("hf:a/ours", download)] {
        let (before, f16) = (forecast(name), forecast(&format!("{name}:f16")));
        assert_eq!((&*before.name, before.download), ("ours", Ok(Bytes(download))));
        assert_eq!(before.to_make.0, f16.to_make.0 + before.bytes.unwrap().0);
        let model = prepare(&store, name).unwrap();
        assert_eq!(before.parameters, model.info.parameters);
        assert_eq!((forecast(name).to_make, forecast(name).bytes), (Bytes(0), model.info.bytes));
        store.clean().unwrap();
    }
}

#[test]
fn a_repositorys_checkpoint_is_converted_and_then_needs_no_network() {
    let (mut store, _server, _root) = set_up(sharded());
    let model = prepare(&store, "hf:a/Ours").unwrap();
    assert_eq!(model.full_name(), "Ours:q4_k_m");
    let projector = store.projector_of(&store.resolve("hf:a/Ours").unwrap()).unwrap().unwrap();
    assert!(store.prepare_projector(&projector).unwrap().is_none());
    assert!(error(&store, "hf:a/Ours:q9").contains("unknown quantisation 'q9'"));
    store.hub.offline = true;
    assert_eq!(prepare(&store, "hf:a/Ours:q4_k_m").unwrap().files, model.files);
    assert_eq!(in_quant(&store, "hf:a/Ours", Quant::Q8_0), "Ours:q8_0");
    assert_eq!(full_precision(&store, "hf:a/Ours:q8_0").unwrap(), "Ours:f16");
}

#[test]
fn a_repository_that_cannot_be_converted_is_refused_before_its_weights_are_fetched() {
    let command = "`hf download a/b --local-dir b && python convert_hf_to_gguf.py b --outtype f16 \
                   --outfile b-f16.gguf`";
    for files in
        [edited("config.json", "llama", "gemma"), edited("tokenizer.json", "Digits", "Other")]
    {
        let (store, server, _root) = set_up(files);
        assert!(error(&store, "hf:a/b").contains(command), "{}", error(&store, "hf:a/b"));
        let requests = server.requests();
        assert!(!requests.iter().any(|asked| asked.is_get && asked.path.ends_with("safetensors")));
    }
}

#[test]
fn a_repository_of_ggufs_gives_what_it_publishes_and_the_rest_is_made() {
    let files = [("m-f16.gguf", Quant::F16), ("m-Q8_0.gguf", Quant::Q8_0), ("x.gguf", Quant::Q4_0)];
    let (store, _server, root) = set_up(files.map(|(name, quant)| (name, tiny(quant))).into());
    assert_eq!(in_quant(&store, "hf:a/Ours-GGUF", Quant::Q6K), "Ours:q6_k");
    assert_eq!(in_quant(&store, "hf:a/Ours-GGUF", Quant::Q8_0), "Ours:q8_0");
    let published = prepare(&store, "hf:a/Ours-GGUF:q8_0").unwrap();
    assert!(published.files[0].path.starts_with(root.path().join("hub")));
    assert_eq!(full_precision(&store, "hf:a/Ours-GGUF:q8_0").unwrap(), "Ours:f16");
    assert_eq!(prepare(&store, "hf:a/b/m-f16.gguf:q4_0").unwrap().full_name(), "m:q4_0");
    assert!(error(&store, "hf:a/b/x.gguf:q8_0").contains("already quantised to q4_0"));
}

#[test]
fn a_catalog_models_full_precision_is_what_it_is_made_from() {
    let (store, _server, _root) = set_up(Files::new());
    let resolve = |name| store.resolve(name).unwrap();
    let origin = |source| store.full_precision_of(&source).unwrap().map(|source| source.origin);
    let cases = [
        ("smollm2-1.7b", "smollm2-1.7b:f16"),
        ("smollm2-1.7b:f16", "smollm2-1.7b:f16"),
        ("qwen2.5-1.5b", "qwen2.5-1.5b:f16"),
        ("qwen3-0.6b", "hf:unsloth/Qwen3-0.6B-GGUF/Qwen3-0.6B-BF16.gguf"),
    ];
    for (name, expected) in cases {
        assert_eq!(origin(resolve(name)), Some(resolve(expected).origin));
    }
    assert_eq!(origin(resolve("phi-3.5-mini")), None);
    assert_eq!(origin(store.resolve_synthetic("smollm2-135m").unwrap()), None);
}

#[test]
fn a_private_model_has_its_entrys_name_and_licence() {
    let (store, server, root) = set_up(Files::new());
    folder(&root, "run-7", &checkpoint());
    let entry = |name, path| {
        format!(
            "[[model]]\nname = '{name}'\npath = '{path}'\nlicence = 'own'\ncommercial_use = true\n"
        )
    };
    let entries = [("ours", "../run-7"), ("whole", "w.gguf"), ("small", "s.gguf"), ("gone", "x")];
    let catalog = entries.map(|(name, path)| entry(name, path)).concat();
    let files = [("w.gguf", tiny(Quant::F16)), ("s.gguf", tiny(Quant::Q4_0))];
    folder(&root, "home", &files.into_iter().chain([("catalog.toml", catalog.into())]).collect());

    let names = ["Ours", "whole", "whole:q8_0", "small"];
    let names = names.map(|name| prepare(&store, name).unwrap().full_name());
    assert_eq!(names, ["ours:q4_k_m", "whole:f16", "whole:q8_0", "small:q4_0"]);
    assert!(error(&store, "gone").contains("the path of gone in your catalog.toml"));
    let listed = store.catalog().unwrap().into_iter().filter(|model| model.licence == "own");
    let listed = listed.map(|model| (model.commercial_use, model.quants.len(), model.prepared));
    let expected = [
        (Quant::ALL.len(), vec![Quant::F16, Quant::Q4KM]),
        (Quant::ALL.len(), vec![Quant::F16, Quant::Q8_0]),
        (1, vec![Quant::Q4_0]),
        (0, vec![]),
    ];
    assert_eq!(Vec::from_iter(listed), expected.map(|(count, ready)| (Some(true), count, ready)));
    assert!(server.requests().is_empty());
}
