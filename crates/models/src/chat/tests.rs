use proptest::prelude::*;

use super::*;
use crate::damage;

fn render(template: &str) -> Result<String> {
    let mut metadata = Metadata::default();
    metadata.set(key::CHAT_TEMPLATE, template);
    let messages = [("system", " Be brief. "), ("user", "<b>{{ 1 }}</b> é")]
        .map(|(role, content)| Message { role: role.into(), content: content.into() });
    ChatFormat::from_gguf(&metadata).render(&messages)
}

#[test]
fn without_a_template_the_contents_are_joined() {
    assert_eq!(render("").unwrap(), " Be brief. \n\n<b>{{ 1 }}</b> é");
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
        ("{% set a = 'a' * 999999 %}{% for _ in range(99) %}{{ a }}{% endfor %}", "writes more"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion limit"),
        ("{{ 'a' | indent(2 ** 63) }}", "it crashed"),
        (&" a".repeat(confine::MAX_TEMPLATE_BYTES), "longer than"),
        (
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "doesn't finish",
        ),
    ];
    for (template, expected) in cases {
        let error = format!("{:#}", render(template).unwrap_err());
        assert!(error.contains(expected) && !error.contains('\n'), "{error}");
    }
}

#[test]
fn long_chains_leave_the_stack_whole() {
    let chain = |start: &str, link: &str, end: &str, links| {
        render(&[start, &link.repeat(links), end].concat()).unwrap()
    };
    assert_eq!(chain("{{ ", "-", "1 }}", 50_000), "1");
    assert_eq!(chain("{{ 0", "+1", " }}", 50_000), "50000");
    assert_eq!(chain("{{ 1", "|abs", " }}", 20_000), "1");
    assert_eq!(chain("{%if 0%}", "{%elif 0%}", "{%else%}1{%endif%}", 10_000), "1");
    assert!(render(&["{% set ", &"(".repeat(50_000)].concat()).is_err());
}

const TEMPLATE: &str = "{% for m in messages[1:] %}{% generation %}{{ m.role.upper() ~ 'é' }}\
    {%- endgeneration %}{{ m | tojson(indent=2) }}{% endfor %}{{ strftime_now('%-d %b') }}";

proptest! {
    #![proptest_config(damage::seeded(256))]

    #[test]
    fn a_damaged_template_renders_the_same_twice_or_fails_in_one_line(template in damage::text(TEMPLATE)) {
        match render(&template) {
            Ok(prompt) => prop_assert_eq!(prompt, render(&template).unwrap()),
            Err(error) => {
                let error = error.to_string();
                prop_assert!(!error.contains('\n') && !error.contains("it crashed"), "{}", error);
            }
        }
    }
}
