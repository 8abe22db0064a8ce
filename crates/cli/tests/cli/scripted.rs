//! A runner of a few lines of shell, whose answers fit `QUICK`.

use crate::fixture::{Fixture, QUICK};

/// `run` for the engine that [`add`] makes, on the attached phone.
pub fn run(options: &str) -> String {
    format!("\"$PB\" run --engine toy --model tiny.gguf --no-check --device adb {QUICK} {options}")
}

/// Adds the engine `toy`. In each round, `case` runs for every timed job, with `$n` counting them
/// from 1. It may set `$prefill` and `$tokens`, the times that are reported, and `$more` fields.
pub fn add(fixture: &Fixture, case: &str) {
    let body = format!(
        r#"read -r job || exit
echo '{{"type":"loaded","load_ns":5,"placement":{{"backend":"cpu"}}}}'
n=0
while read -r job; do
    prefill=1000000 tokens=1000000,2000000,3000000,4000000 more=
    [ ! -d /sensors ] || echo "$job" >>/sensors/jobs
    case $job in *'"gen_tokens":1}}') ;; *)
        if [ $n -gt 0 ]; then :
            {case}
        fi
        n=$((n + 1)) ;;
    esac
    echo '{{"type":"generated",'"$more"'"output_ids":[1,2,3,4],"trace":{{"prompt_tokens":16,"prefill_ns":'$prefill',"token_ns":['$tokens']}}}}'
done"#
    );
    fixture.add_engine("toy", &body);
}
