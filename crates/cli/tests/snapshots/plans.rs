//! What `--dry-run` says.

use crate::folder::{Folder, replace};
use crate::pin;

/// Without the line that names this machine.
fn dry_run(folder: &Folder, options: &str) -> String {
    replace(&folder.show(&format!("run --dry-run {options}")), r"\A(.*\n).*\n", "$1")
}

#[test]
fn each_suite() {
    let folder = Folder::new();
    let list = folder.run("suites").stdout;
    let names = list.lines().skip(2).map(|line| line.split(' ').next().unwrap());
    let plans = names.map(|name| dry_run(&folder, &format!("--suite {name} --threads 1")));
    pin("suites", &(list.clone() + &plans.collect::<String>()));
}

#[test]
fn each_axis() {
    let folder = Folder::new();
    let plans = [
        "--engine llama.cpp,ort --backend cpu,vulkan --gpu-layers all,8 --rounds 2,ort=4",
        "--cpus 0 --cpus any --cpu-variant auto,armv8.2 --mmap off --kv-type q8_0 --precision 2%",
        "--model tiny.gguf --prompt-tokens 8,16 --gen-tokens 4,8 --context 64,128 --batch 4",
        "--synthetic --model smollm2-360m --draft smollm2-135m,mtp --draft-tokens 2,4",
        "--url http://localhost:9 --served-model a --served-model b --gen-tokens 4,8",
    ];
    pin("axes", &plans.map(|plan| dry_run(&folder, &format!("{plan} --threads 1"))).concat());
}
