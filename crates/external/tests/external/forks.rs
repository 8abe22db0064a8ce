//! The forks of llama-bench.

use serde_json::{Value, json};

use crate::outputs::*;
use crate::reading::{found, options, rates, refused};

#[test]
fn iks_four_kinds_of_test_are_told_apart_in_json_and_csv() {
    let tests = [
        ik("pp64", 64, 0, 90.5),
        ik("tg8", 0, 8, 9.5),
        ik("pp64+tg8", 64, 8, 45.5),
        ik("tg8@pp64", 64, 8, 8.5),
    ];
    for text in [format!("{:#}", json!(tests)), csv(&tests)] {
        assert_eq!(rates(&text), [(Some(90.5), Some(9.5)), (None, None), (None, Some(8.5))]);
        let all = found(&text);
        let expected = ["depth=0", "combined_tps=45.5", "depth=64"];
        assert_eq!(all.iter().map(options).collect::<Vec<_>>(), expected);
        let setup = &all[0].setup;
        assert_eq!(
            [&setup.backend, &setup.quant, &setup.version].map(Option::as_deref),
            ["cpu", "iq4_ks_r4", "b4100 (fed4321)"].map(Some)
        );
    }
}

#[test]
fn without_its_name_a_test_is_told_by_its_time_or_refused() {
    let unnamed = |ns: Value| with(ik("", 64, 8, 4.0), json!({ "avg_ns": ns })).to_string();
    assert_eq!(options(&found(&unnamed(json!(2.02e9)))[0]), "depth=64");
    assert_eq!(options(&found(&unnamed(json!(18.2e9)))[0]), "combined_tps=4");
    refused(&unnamed(Value::Null), "line 1: it has no `test`");
    assert_eq!(options(&found(&llama(64, 8, 4.0).to_string())[0]), "combined_tps=4");
    for name in ["unknown", "tg8@pp32", "pp64"] {
        refused(&ik(name, 64, 8, 4.0).to_string(), "no telling what its rate is of");
    }
}

#[test]
fn iks_settings_have_one_name_in_every_format() {
    let changes = json!({
        "cuda": true, "mla_attn": 0, "repack": true, "cuda_params": "fusion=1",
        "override_tensor": "(up|down)=CPU",
    });
    let object = found(&with(ik("tg16@pp256", 256, 16, 14.25), changes).to_string()).remove(0);
    let row = found(IK_TABLE).remove(0);
    let expected = "cuda_params=fusion=1 depth=256 fused_moe=1 mla_attn=0 rtr=1 \
                    tensor_buft_overrides=(up|down)=CPU";
    assert_eq!(options(&row), expected);
    assert_eq!(options(&object), expected.replace("fused_moe=1 ", ""));
    assert_eq!([object.setup.backend.as_deref(), row.setup.backend.as_deref()], [Some("cuda"); 2]);
    assert_eq!(object.figures, row.figures);
}

#[test]
fn llamafiles_table_names_its_processor_and_file() {
    assert_eq!(rates(LLAMAFILE_TABLE), [(Some(80.25), Some(8.5))]);
    let one = found(LLAMAFILE_TABLE).remove(0);
    assert_eq!(
        [&one.setup.cpu, &one.setup.model, &one.setup.backend].map(Option::as_deref),
        ["Acme Z9 (+fp16)", "slab.Q8_0", "cpu"].map(Some)
    );
    assert_eq!((one.setup.settings.batch, options(&one)), (None, "depth=0 n_batch=64".into()));
}
