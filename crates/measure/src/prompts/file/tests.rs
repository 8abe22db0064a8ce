use pocketbench_models::Message;
use pocketbench_testkit::{seeded, text_like};
use proptest::prelude::*;

use super::*;

fn said(messages: &[Message]) -> String {
    let all = messages.iter().map(|message| format!("{}: {}", message.role, message.content));
    Vec::from_iter(all).join(" | ")
}

#[track_caller]
fn prompts(text: &str, extension: &str) -> Vec<String> {
    parse(text, extension).unwrap().chats.iter().map(|chat| said(&chat.messages)).collect()
}

#[track_caller]
fn assert_error(text: &str, extension: &str, start: &str) {
    let error = format!("{:#}", parse(text, extension).unwrap_err());
    assert!(error.starts_with(start), "{text:?}: {error}");
}

const TWO_PROMPTS: [(&str, &str); 20] = [
    ("txt", "\u{feff}Hello \r\n\r\n  \r\n\u{feff}Why, then?"),
    ("", "Hello\rWhy, then?\r"),
    ("txt", "{\"prompt\": \"Hello\", \"id\": 1}\n\"Why, then?\""),
    ("txt", r#"["Hello", "Why, then?"]"#),
    ("jsonl", "[{\"role\": \"user\", \"content\": \"Hello\"}]\n{\"Text\": \"Why, then?\"}"),
    (
        "jsonl",
        "{\"question\": \"Hello\", \"answer\": \"4\"},\n{\"turns\": [\"Why, then?\", \"And?\"]},",
    ),
    ("json", r#"[{"instruction": "Hello", "input": ""}, {"input": "Why, then?"}]"#),
    ("json", "{\n  \"prompt\": \"Hello\"\n}\n{\n  \"prompt\": \"Why, then?\"\n}\n"),
    ("json", "[{\"prompt\": \"Hello\"}]\n[{\"prompt\": \"Why, then?\"}]"),
    ("json", r#"{"name": "set", "tags": ["a"], "prompts": ["Hello", "Why, then?"]}"#),
    ("json", r#"{"features": [{"a": 1}], "rows": [{"row": {"text": "Hello"}}, "Why, then?"]}"#),
    ("json", r#"{"conversations": [{"conversation": ["Hello", "Hi"]}, {"prompt": "Why, then?"}]}"#),
    ("csv", "id,prompt\n1,Hello\n2,\"Why, then?\"\n"),
    ("csv", "\u{feff} Question ;Answer\r\nHello;\r\n;\r\n\r\nWhy, then?;So\r\n"),
    ("csv", "Prompts\n\ntext,id\nHello,1\ntext,id\n\"Why, then?\",2"),
    ("csv", "prompt\n\"Hello\"\nWhy, then?"),
    ("csv", "\"id\", \"prompt\"\n1, Hello\n2, \"Why, then?\""),
    ("csv", "sep=;\nid;prompt\n1;Hello\n2;Why, then?"),
    ("tsv", "instruction\tinput\nHello\t\nWhy, then?"),
    ("csv", "id,turns\n1,\"[\"\"Hello\"\"]\"\n2,\"[\"\"Why, then?\"\"]\""),
];

#[test]
fn every_form_gives_the_same_prompts() {
    for (extension, text) in TWO_PROMPTS {
        assert_eq!(prompts(text, extension), ["user: Hello", "user: Why, then?"], "{text:?}");
        assert_eq!(parse(text, extension).unwrap().chats[1].name, "prompt-2");
    }
}

#[test]
fn a_cell_that_only_starts_with_a_quotation_keeps_its_quotes() {
    for prompt in [r#""Hi," she said"#, r#""To be" or "not""#, r#""Open"#, r#"A 5" disk"#] {
        for (extension, text) in [
            ("tsv", format!("id\tprompt\n1\t{prompt}\n")),
            ("csv", format!("prompt\n{prompt}\n")),
            ("csv", format!("note,prompt\n\"a,\nb\" ,{prompt}\n")),
            ("csv", format!("prompt,id\n\"{}\",1\n", prompt.replace('"', "\"\""))),
        ] {
            assert_eq!(prompts(&text, extension), [format!("user: {prompt}")], "{text}");
        }
    }
    assert_error("id\tprompt\n1\t\"Hi\n2\t\"Bye\n", "tsv", "line 2: a quote is not closed");
}

#[test]
fn every_apis_request_gives_the_same_conversation() {
    for text in [
        r#"{"prompt": "Hi", "system": "Be brief."}"#,
        r#"{"question": "Hi", "system_prompt": "Be brief.", "response": "Yes"}"#,
        r#"[{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Hi"}]"#,
        r#"{"conversations": [{"from": "system", "value": "Be brief."},
            {"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yes"}]}"#,
        r#"{"prompt": "Hi", "system": "Be brief.", "messages": [{"role": "user", "content": "Hi"},
            {"role": "assistant", "content": null, "tool_calls": []}]}"#,
        r#"{"custom_id": "a", "body": {"instructions": "Be brief.", "input": "Hi"}}"#,
        r#"{"requests": [{"custom_id": "a", "params": {"system": [{"text": "Be brief."}],
            "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]}}]}"#,
        r#"{"request": {"systemInstruction": {"parts": [{"text": "Be brief."}]},
            "contents": [{"parts": [{"text": "Hi"}]}]}}"#,
    ] {
        assert_eq!(prompts(text, "json"), ["system: Be brief. | user: Hi"], "{text}");
        assert_eq!(parse(text, "json").unwrap().chats[0].name, "prompt-1");
    }
}

#[test]
fn an_instruction_is_followed_by_what_it_is_about() {
    for (extension, text) in [
        ("json", r#"{"instruction": "Sort.", "input": "b\na", "output": "a b", "text": "..."}"#),
        ("json", r#"{"instruction": "Sort.", "context": "b\na", "response": "a b"}"#),
        ("json", r#"{"question": "Sort.", "choices": ["b", "a"]}"#),
        ("csv", "input,instruction\r\n\"b\r\na\",Sort.\r\n"),
    ] {
        assert_eq!(prompts(text, extension), ["user: Sort.\n\nb\na"], "{text}");
    }
    assert_eq!(
        prompts(r#"{"prompt": "a", "context": [1], "more": [{"text": "b"}]}"#, ""),
        ["user: a"]
    );
}

#[test]
fn what_follows_the_prompt_is_kept_apart() {
    let later = |text| said(&parse(text, "json").unwrap().chats[0].later);
    assert_eq!(later(r#"{"conversations": ["a", "b", "c", "d"]}"#), "assistant: d");
    assert_eq!(later(r#"{"turns": ["a", "b"]}"#), "assistant:  | user: b");
}

#[test]
fn a_name_is_a_short_label_of_its_own() {
    let table = "Name,System,Expect,Prompt\nlong: one,s,x,a\n,,,b\n7,,,c";
    let chats = parse(table, "csv").unwrap().chats;
    let outline =
        chats.iter().map(|chat| (&*chat.name, chat.messages.len(), chat.expect.is_some()));
    assert_eq!(
        Vec::from_iter(outline),
        [("long-one", 2, true), ("prompt-2", 1, false), ("7", 1, false)]
    );
    assert_error("name,prompt\nx,a\n\nx,b", "csv", "line 2 and line 4 are both named 'x'");
    assert_error(r#"["a", {"prompt": "b", "name": "prompt-1"}]"#, "", "item 1 and item 2 are both");
    assert_error(r#"{"prompt": "a", "name": "a\u001bb"}"#, "", "line 1: `name` is not one line");
    assert_error(&format!("name,prompt\n{},a", "x".repeat(65)), "csv", "line 2: `name` must have");
}

#[test]
fn an_error_names_the_place_and_the_cause() {
    for (extension, text, start) in [
        ("", "{\"prompt\": \"a\"}\n\n{\"prompt\": ", "line 3: not JSON"),
        ("", "{\"prompt\": \"a\"\n{\"prompt\": \"b\"}", "line 1: not JSON, as it breaks off"),
        ("json", "[\n\"a\",\n\"b\" \"c\"\n]", "line 3: not JSON at column 5"),
        ("", r#"{"title": "a"}"#, "line 1: no prompt among the keys [`title`]"),
        ("json", r#"["a", {"prompt": " "}]"#, "item 2: an empty prompt"),
        ("", r#"{"prompt": "a", "messages": ["b"]}"#, "line 1: both a prompt and messages"),
        ("", r#"{"test": [{"text": "a"}], "train": [{"text": "b"}]}"#, "both `test` and `train`"),
        ("", "\n \n", "no prompts"),
        ("json", "[]", "no prompts"),
        ("csv", "prompt\n", "no prompts"),
        ("", "H\0i\0\n\0", "line 1: NUL bytes"),
        ("csv", "kind;body\nquestion;Why?", "line 1: no column of prompts among `kind`, `body`"),
        ("csv", "prompt,Prompt\na,b", "line 1: two columns"),
        ("csv", "id,prompt\n1,Why, then?", "line 2: more cells"),
        ("csv", "id,prompt\n1,\"a\n2,b\n", "line 2: a quote is not closed"),
        ("csv", "text,prompt\na", "line 2: an empty prompt"),
        ("txt", "id,prompt\n1,\"a, b\"", "this is a table"),
        ("json", "\n<!DOCTYPE html>\n<html>", "this is a web page"),
        ("yaml", "- prompt: a", "this is YAML"),
    ] {
        assert_error(text, extension, start);
    }
}

#[test]
fn a_file_of_another_kind_is_named_and_a_prompt_about_one_is_not() {
    for (opening, kind) in [
        (&b"PAR1\x15\x04"[..], "Parquet"),
        (b"PK\x03\x04", ".xlsx"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"%PDF-1.7\n", "PDF"),
        (b"GGUF\x03\0\0\0", "--model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ] {
        assert!(foreign::check_bytes(opening).unwrap_err().to_string().contains(kind), "{kind}");
    }
    assert!(foreign::check_bytes(b"GGUF or ONNX?\r\n").is_ok());
}

#[test]
fn lines_that_look_like_one_text_earn_a_warning() {
    let warnings = |text| parse(text, "txt").unwrap().warnings.concat();
    for text in [
        "The train to the coast was late again on\nthe morning of the fair.",
        "Translate this:\nGood morning.",
        "# Minutes\nAll were present.",
        "def f(x)\n    return x",
        "The train to the coast was late again.\nNobody minded.\n\nIt rained.",
        "列车又晚点了。乘客们在站台上等了\n很久。",
    ] {
        assert!(warnings(text).contains("--prompt-file"), "{text}");
    }
    assert!(warnings("prompt\nWhy?").contains("header"));
    for text in [
        include_str!("../../../../../prompts/natural.txt"),
        "what is the tallest mountain on the moon\nhow do bees find their way home",
        "Hello, you\n\nWell, then",
        "[\"a\"] is a list of what?\n{x} is a set of what?",
    ] {
        assert_eq!(warnings(text), "", "{text}");
    }
}

#[test]
fn too_many_prompts_and_endless_nesting_are_refused() {
    assert_eq!(prompts(&"a\n\n".repeat(10_000), "").len(), 10_000);
    let (lines, list) = ("\"a\"\n".repeat(10_001), format!("[{}1]", "1,".repeat(10_000)));
    for (text, extension) in
        [(&lines, ""), (&lines, "jsonl"), (&list, "json"), (&format!("text\n{lines}"), "csv")]
    {
        assert_error(text, extension, "over 10000 prompts: use fewer");
    }
    assert_error(&"{\"prompt\":".repeat(100_000), "", "line 1: not JSON");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_survives_as_a_json_prompt(text in "x(?s:.){0,40}") {
        let list = serde_json::json!([{ "prompt": text }]);
        for written in [list[0].to_string(), format!("{list:#}")] {
            prop_assert_eq!(&parse(&written, "").unwrap().chats[0].messages, &from_user(&text));
        }
    }

    #[test]
    fn any_text_survives_in_a_table(text in "x[a-zé語,;|\"\t\n ]{0,40}x", delimiter in "[,;\t]") {
        let table = format!("id{delimiter}prompt\n1{delimiter}\"{}\"\n", text.replace('"', "\"\""));
        prop_assert_eq!(prompts(&table, "csv"), [format!("user: {text}")]);
    }

    #[test]
    fn any_file_is_refused_or_gives_prompts_that_have_text(
        text in text_like(&TWO_PROMPTS.map(|(_, text)| text)),
        extension in "txt|json|csv",
    ) {
        let chats = parse(&text, &extension).unwrap_or_default().chats;
        let has_text = |chat: &Chat| chat.messages.iter().any(|message| !message.content.is_empty());
        prop_assert!(chats.iter().all(has_text));
    }
}
