use std::fs;
use std::fs::File;
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

use super::*;
use crate::gguf::key;
use crate::hub::test_server::{Reply, Server};
use crate::shape::{Architecture, Shape};
use crate::synthetic::{self, TINY};
use crate::{DEFAULT_MODEL, Message, Quant, convert, hash};

/// Copies the file and relabels it as q4_0, less `cut` bytes of its end.
#[derive(Default)]
struct Relabel {
    calls: AtomicU32,
    cut: usize,
}

impl Quantizer for Relabel {
    fn quantize(&self, source: &Path, target: &Path, _: Quant) -> Result<()> {
        self.calls.fetch_add(1, Ordering::Relaxed);
        let (mut bytes, label) = (fs::read(source)?, key::FILE_TYPE.as_bytes());
        let at = bytes.windows(label.len()).position(|window| window == label).unwrap();
        bytes[at + label.len() + 4] = 2;
        Ok(fs::write(target, &bytes[..bytes.len() - self.cut])?)
    }
}

fn set_up() -> (Store, Server, TempDir) {
    let files = convert::tests::checkpoint();
    let server = Server::start(move |request| Reply::repo(request, &files));
    let home = tempfile::tempdir().unwrap();
    (
        Store::with_hub(home.path().to_owned(), server.settings(&home.path().join("hub"))),
        server,
        home,
    )
}

fn prepare(store: &Store, name: &str, quantizer: &Relabel) -> Result<Model> {
    store.prepare(&store.resolve(name)?, quantizer)
}

fn prepared(store: &Store) -> Vec<Quant> {
    store.catalog().unwrap().remove(0).prepared
}

#[test]
fn parallel_runs_download_convert_and_quantise_once() {
    let ((store, server, home), quantizer) = (set_up(), Relabel::default());
    assert_eq!(prepared(&store), []);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| prepare(&store, DEFAULT_MODEL, &quantizer).unwrap());
        }
    });
    let model = prepare(&store, DEFAULT_MODEL, &quantizer).unwrap();
    let requests = server.requests();
    let downloads = requests.iter().filter(|asked| asked.is_get && asked.path.ends_with("tensors"));
    assert_eq!((quantizer.calls.into_inner(), downloads.count()), (1, 1));
    assert_eq!(
        (&*model.name, &*model.quant, model.info.synthetic),
        ("smollm2-135m", "q4_0", false)
    );
    assert_eq!(
        model.files[0].path,
        home.path().join("models/v1/smollm2-135m/smollm2-135m-q4_0.gguf")
    );
    assert_eq!(prepared(&store), [Quant::F16, Quant::Q4_0]);
}

#[test]
fn a_short_or_mislabelled_quantisation_is_not_kept() {
    let (store, _server, home) = set_up();
    let error = |name, cut| {
        format!("{:#}", prepare(&store, name, &Relabel { cut, ..Relabel::default() }).unwrap_err())
    };
    assert!(error("smollm2-135m:q4_0", 100).contains("truncated"));
    assert!(error("smollm2-135m:q8_0", 0).contains("holds q4_0, not q8_0"));
    let files = fs::read_dir(home.path().join("models/v1/smollm2-135m")).unwrap();
    let mut names: Vec<_> = files.map(|file| file.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, [".lock", ".smollm2-135m-f16.gguf.sha256", "smollm2-135m-f16.gguf"]);
}

#[test]
fn a_damaged_cached_model_is_made_again_without_the_network() {
    let (store, server, _home) = set_up();
    let first = prepare(&store, "smollm2-135m:f16", &Relabel::default()).unwrap();
    let requests = server.requests().len();
    File::options().write(true).open(&first.files[0].path).unwrap().set_len(100).unwrap();
    assert_eq!(prepared(&store), []);
    assert_eq!(
        prepare(&store, "smollm2-135m:f16", &Relabel::default()).unwrap().files,
        first.files
    );
    assert_eq!(server.requests().len(), requests);
}

#[cfg(unix)]
#[test]
fn a_users_file_is_described_under_the_name_they_gave() {
    let (store, server, home) = set_up();
    let (blob, link) = (home.path().join("blob"), home.path().join("My Model:v1.5.gguf"));
    std::os::unix::fs::symlink(&blob, &link).unwrap();
    let prompts = [
        (Architecture::Llama, "llama", "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"),
        (Architecture::Phi3, "phi3", "<s>user: Hi</s>assistant:"),
    ];
    for (architecture, name, prompt) in prompts {
        let shape = Shape { architecture, ..TINY };
        synthetic::write(&blob, &shape, Quant::F16, |_| ()).unwrap();
        let bytes = fs::read(&blob).unwrap();
        // Written twice, to show that the bytes don't vary.
        synthetic::write(&blob, &shape, Quant::F16, |_| ()).unwrap();
        let model = prepare(&store, link.to_str().unwrap(), &Relabel::default()).unwrap();
        assert_eq!(
            (&*model.name, &*model.quant, &model.files[0].path),
            ("My Model:v1.5", "f16", &link)
        );
        assert_eq!(
            (model.sha256(), model.info.bytes.unwrap().0),
            (hash::of_bytes(&bytes), bytes.len() as u64)
        );
        assert_eq!(
            (model.info.architecture.as_deref(), model.info.parameters),
            (Some(name), Some(1_443_072))
        );
        assert_eq!((model.info.synthetic, model.trained_context), (true, Some(2048)));
        assert_eq!(
            model
                .chat
                .render_trusted(&[[Message { role: "user".into(), content: "Hi".into() }]])
                .unwrap(),
            [prompt]
        );
    }
    assert!(server.requests().is_empty());
}

/// A small model in the user's catalog.
fn add_shape(home: &TempDir, layers: u32) {
    let entry = format!(
        "[[model]]\nname = 'mine'\nrepo = 'a/b'\nlicence = 'mit'\ndefault_quant = 'q4_0'\n\
         files.q4_0 = 'm.gguf'\nshape = {{ architecture = 'qwen3', layers = {layers}, width = 256, \
         feed_forward = 256, heads = 2, kv_heads = 1, head_size = 64, vocabulary = 2000, context = 64, \
         rope_base = 1e6, norm_epsilon = 1e-6, tied = true }}"
    );
    fs::write(home.path().join("catalog.toml"), entry).unwrap();
}

#[test]
fn synthetic_weights_need_no_hub_or_quantiser_and_follow_the_shape() {
    let ((store, server, home), quantizer) = (set_up(), Relabel::default());
    let generate =
        |name: &str| store.prepare(&store.resolve_synthetic(name).unwrap(), &quantizer).unwrap();
    add_shape(&home, 1);
    for (quant, _) in synthetic::QUANTS {
        let model = generate(&format!("mine:{quant}"));
        assert_eq!(
            (&*model.name, &*model.quant, model.info.synthetic),
            ("mine", quant.name(), true)
        );
        assert_eq!(model.info.parameters, store.catalog().unwrap().pop().unwrap().parameters);
    }
    assert!(store.resolve_synthetic("mine:q2_k").unwrap_err().to_string().contains("use one of"));
    let first = generate("mine");
    File::options().write(true).open(&first.files[0].path).unwrap().set_len(100).unwrap();
    assert_eq!(generate("mine").files, first.files);
    add_shape(&home, 2);
    assert!(generate("mine").info.parameters > first.info.parameters);
    assert_eq!(store.catalog().unwrap().pop().unwrap().prepared, []);
    assert_eq!((quantizer.calls.into_inner(), server.requests().len()), (0, 0));
}

#[test]
fn a_derived_folder_is_made_once_and_only_kept_whole() {
    let (store, _server, _home) = set_up();
    let fail = |folder: &Path| {
        fs::write(folder.join("half"), "")?;
        anyhow::bail!("out of ideas")
    };
    assert_eq!(store.derive("key", fail).unwrap_err().to_string(), "out of ideas");
    let calls = AtomicU32::new(0);
    let make = |folder: &Path| {
        calls.fetch_add(1, Ordering::Relaxed);
        Ok(fs::write(folder.join("whole"), "")?)
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| store.derive("key", make).unwrap());
        }
    });
    let folder = store.derive("key", fail).unwrap();
    assert!(folder.join("whole").exists() && !folder.join("half").exists());
    assert!(["../key", "..", ""].iter().all(|key| store.derive(key, make).is_err()));
    assert_eq!(calls.into_inner(), 1);
}

/// Changes a bit near the end of a file, where no header tells.
fn alter(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(path, bytes).unwrap();
}

#[test]
fn altered_weights_are_made_again_and_so_is_the_file_that_they_come_from() {
    let ((store, _server, home), quantizer) = (set_up(), Relabel::default());
    let quantised = prepare(&store, DEFAULT_MODEL, &quantizer).unwrap().files;
    alter(&quantised[0].path);
    alter(&quantised[0].path.with_file_name("smollm2-135m-f16.gguf"));
    assert_eq!(prepare(&store, DEFAULT_MODEL, &quantizer).unwrap().files, quantised);

    add_shape(&home, 1);
    let source = store.resolve_synthetic("mine").unwrap();
    let synthetic = store.prepare(&source, &quantizer).unwrap().files;
    alter(&synthetic[0].path);
    assert_eq!(store.prepare(&source, &quantizer).unwrap().files, synthetic);
}

#[test]
fn a_model_with_no_seal_is_kept_and_is_watched_from_then_on() {
    let ((store, _server, _home), quantizer) = (set_up(), Relabel::default());
    let files = || prepare(&store, DEFAULT_MODEL, &quantizer).unwrap().files;
    let first = files();
    fs::remove_file(first[0].path.with_file_name(".smollm2-135m-q4_0.gguf.sha256")).unwrap();
    assert_eq!((&files(), quantizer.calls.load(Ordering::Relaxed)), (&first, 1));
    alter(&first[0].path);
    assert_eq!((&files(), quantizer.calls.load(Ordering::Relaxed)), (&first, 2));
}

#[cfg(unix)]
#[test]
fn an_altered_download_is_refused_until_it_is_deleted() {
    let ((store, _server, home), quantizer) = (set_up(), Relabel::default());
    let first = prepare(&store, DEFAULT_MODEL, &quantizer).unwrap().files;
    let name = hash::of_bytes(&convert::tests::checkpoint()["model.safetensors"]);
    let blob = files_under(home.path()).into_iter().find(|file| file.ends_with(&name)).unwrap();
    alter(&blob);
    store.clean().unwrap();
    let error = format!("{:#}", prepare(&store, DEFAULT_MODEL, &quantizer).unwrap_err());
    assert!(error.contains("no longer has the hub's SHA-256") && error.contains(&name), "{error}");
    fs::remove_file(blob).unwrap();
    assert_eq!(prepare(&store, DEFAULT_MODEL, &quantizer).unwrap().files, first);
}

#[test]
fn a_damaged_derived_folder_is_made_again_around_the_users_files() {
    let (store, _server, _home) = set_up();
    let derive = || store.derive("key", |folder| Ok(fs::write(folder.join("ours"), "1")?)).unwrap();
    let folder = derive();
    let damages: [fn(&Path); 3] = [
        |folder| alter(&folder.join("ours")),
        |folder| fs::remove_file(folder.join("ours")).unwrap(),
        |folder| {
            alter(&folder.join("ours"));
            fs::remove_file(folder.with_file_name(".key.sha256")).unwrap();
        },
    ];
    fs::write(folder.join("mine"), "2").unwrap();
    for damage in damages {
        damage(&folder);
        assert_eq!(
            ["ours", "mine"].map(|name| fs::read(derive().join(name)).unwrap()),
            [b"1", b"2"]
        );
    }
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.into()] };
    let mut files = Vec::from_iter(entries.flat_map(|entry| files_under(&entry.unwrap().path())));
    files.sort();
    files
}

#[test]
fn cleaning_removes_all_that_any_release_made_and_nothing_else() {
    let ((store, _server, home), quantizer) = (set_up(), Relabel::default());
    let (hash, short) = ("a".repeat(64), "b".repeat(16));
    add_shape(&home, 1);
    let make = || {
        prepare(&store, DEFAULT_MODEL, &quantizer).unwrap();
        store.prepare(&store.resolve_synthetic("mine").unwrap(), &quantizer).unwrap();
        store.derive(&format!("new-{hash}"), |to| Ok(fs::write(to.join("any"), "")?)).unwrap();
    };
    let write = |names: &[String]| {
        for path in names.iter().map(|name| store.folder.join(name)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
    };
    let unsealed = [
        "smollm2-135m/smollm2-135m-q8_0.partial".into(),
        "smolvlm-256m/mmproj-smolvlm-256m-f16.gguf".into(),
        "qwen2.5-1.5b/qwen2.5-1.5b-q4_0-pure.gguf".into(),
        format!("gone@{short}/gone-q4_k_m.gguf"),
        format!("gone@{short}/.lock"),
        format!(".hashes/{hash}"),
        format!(".hashes/{hash}.77.partial"),
        format!(".derived/onnx1-{hash}-512/model.onnx"),
        format!(".derived/.onnx1-{hash}.partial/model.onnx.data"),
        format!(".derived/.onnx1-{hash}.lock"),
        format!(".derived/media-{hash}/image.png"),
    ];
    make();
    write(&unsealed);
    store.clean().unwrap();
    assert!(!store.folder.exists(), "{:?}", files_under(&store.folder));

    write(&[
        "finetune.gguf".into(),
        "finetune/finetune-q4_0.gguf".into(),
        "finetune/.lock".into(),
        "mine/mine-q4_0.gguf".into(),
        "smollm2-135m/smollm2-135m-tuned.gguf".into(),
        "smollm2-135m/old/smollm2-135m-q4_0.gguf".into(),
        "qwen2.5-1.5b/qwen2.5-1.5b-q4_k_m.gguf".into(),
        ".hashes/notes".into(),
        ".derived/export/model.onnx".into(),
        format!(".derived/new-{hash}/notes.txt"),
        format!(".derived/onnx1-{hash}-512/tokenizer.json"),
    ]);
    let users = files_under(&store.folder);
    make();
    write(&unsealed);
    store.clean().unwrap();
    assert_eq!(files_under(&store.folder), users);
}
