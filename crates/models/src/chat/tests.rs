use pocketbench_testkit::damaged;
use proptest::prelude::*;

use super::*;
use crate::gguf::{Metadata, key};

fn render_chat(template: &str, messages: &[(&str, &str)]) -> Result<String, String> {
    let mut metadata = Metadata::default();
    metadata.set(key::CHAT_TEMPLATE, template);
    let message =
        |&(role, content): &(&str, &str)| Message { role: role.into(), content: content.into() };
    let messages = Vec::from_iter(messages.iter().map(message));
    let prompts = ChatFormat::from_gguf(&metadata).render_trusted(&[messages]);
    prompts.map(|prompts| prompts.concat()).map_err(|refusal| refusal.to_string())
}

const MESSAGES: [(&str, &str); 2] = [("system", " Be brief. "), ("user", "<b>{{ 1 }}</b> é")];

/// What `template` writes, after an opening that keeps every message.
fn render(template: &str) -> Result<String, String> {
    let prompt = render_chat(&format!("{{{{ messages }}}}#\n{template}"), &MESSAGES)?;
    Ok(prompt.split_once('#').unwrap().1.trim_start_matches('\n').into())
}

#[test]
fn without_a_template_the_contents_are_joined() {
    assert_eq!(render_chat("", &MESSAGES).unwrap(), " Be brief. \n\n<b>{{ 1 }}</b> é");
}

#[test]
fn templates_behave_as_in_transformers() {
    let cases = [
        ("{{ messages[-1].content }}", "<b>{{ 1 }}</b> é"),
        ("  {% if add_generation_prompt %}\r\nyes\r\n  {% endif %}\r\n", "yes\n"),
        ("{% for m in messages %}{{ m.content.strip() }}{% break %}{% endfor %}", "Be brief."),
        ("a {%- generation %}\ngeneration\n  {% endgeneration -%} b", "ageneration\nb"),
        ("{{ strftime_now('%d %b %Y, %-m/%m') }}", "26 Jul 2024, 7/07"),
        (
            "{{ [messages[1], 2] | tojson }}",
            r#"[{"role": "user", "content": "<b>{{ 1 }}</b> é"}, 2]"#,
        ),
        ("{{ {'b': 1, 'a': []} | tojson(indent=2) }}", "{\n  \"b\": 1,\n  \"a\": []\n}"),
        ("{{ 'éaa'.count('') }} {{ 'éaa'.count('a') }}", "4 2"),
        ("{{ tools }} {{ tools is iterable }} {{ bos_token }}.", "None False ."),
    ];
    for (template, expected) in cases {
        assert_eq!(render(template).unwrap(), expected);
    }
}

#[test]
fn a_failing_template_gives_one_line() {
    let cases = [
        ("{{ raise_exception('No system\nrole') }}", "No system role"),
        ("{% if %}", "syntax error"),
        (
            "{% set a = 'a' * 999999 %}{% for _ in range(99) %}{{ a }}{% endfor %}",
            "adds over 64 MiB",
        ),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion limit"),
        ("{{ raise_exception('a' * 9999) }}", "aaa"),
    ];
    for (template, expected) in cases {
        let error = render(template).unwrap_err();
        assert!(error.contains(expected) && !error.contains('\n') && error.len() < 400, "{error}");
    }
}

#[test]
fn a_template_that_leaves_out_or_cuts_a_message_is_refused() {
    let each = |text: &str| format!("{{% for m in messages %}}{text}{{% endfor %}}");
    let messages = [("system", "Be brief."), ("user", "Name three rivers of Europe.")];
    for (template, role) in [
        ("rwkv-world".into(), "system"),
        ("Be brief. Name three rivers of Europe.".into(), "system"),
        ("{{ messages[-1].content }}".into(), "system"),
        ("{{ messages[0].content }}".into(), "user"),
        (each("{{ m.content.text }}"), "system"),
        (each("{{ m.content[:30] }}"), "user"),
        (each("{{ m.content[-30:] }}"), "user"),
    ] {
        let error = render_chat(&template, &messages).unwrap_err();
        assert!(error.contains(&format!("leaves out the text of a {role} message")), "{error}");
    }
}

#[test]
fn a_template_may_trim_and_escape_a_message_and_drop_an_answers_thoughts() {
    let template = "{% for m in messages if m.content %}\
        {{ m.content.split('</think>')[-1] | replace('/no_think', '') | trim | upper | tojson }}\
        {% endfor %}";
    let messages =
        [("system", ""), ("user", " a\"b /no_think"), ("assistant", "<think>c</think>d")];
    assert_eq!(render_chat(template, &messages).unwrap(), r#""A\"B""D""#);
}

const TEMPLATE: &str = "{% for m in messages[1:] %}{% generation %}{{ m.role.upper() ~ 'é' }}\
    {%- endgeneration %}{{ m | tojson(indent=2) }}{% endfor %}{{ strftime_now('%-d %b') }}";

proptest! {
    #![proptest_config(pocketbench_testkit::seeded())]

    #[test]
    fn a_damaged_template_renders_the_same_twice_or_fails_in_one_line(template in damaged(TEMPLATE)) {
        // Only the child process has a limit on memory, which an indent of billions would need.
        prop_assume!(!template.as_bytes().windows(7).any(|run| run.iter().all(u8::is_ascii_digit)));
        match render(&template) {
            Ok(prompt) => prop_assert_eq!(prompt, render(&template).unwrap()),
            Err(error) => prop_assert!(!error.contains('\n'), "{}", error),
        }
    }
}
