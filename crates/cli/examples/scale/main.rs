//! Times `pocketbench report` on large, invented results files.

mod results;
mod usage;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};

use results::Shape;

#[derive(Parser)]
#[command(about = "Time `pocketbench report` on large results files, and read its peak memory")]
struct Args {
    #[arg(long, value_delimiter = ',', default_value = "100000,1000000")]
    samples: Vec<u32>,
    #[arg(long, value_delimiter = ',', default_value = "many-cells,many-rounds,cut-short")]
    shape: Vec<Shape>,
    /// As `report` takes it
    #[arg(long, value_delimiter = ',', default_value = "table,json")]
    format: Vec<String>,
    /// Only write a file of the first shape and size, to profile with
    #[arg(long, value_name = "FILE.jsonl")]
    write: Option<PathBuf>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let (Some(path), [shape, ..], [samples, ..]) = (&args.write, &*args.shape, &*args.samples) {
        return results::write(path, *shape, *samples);
    }
    let own = std::env::current_exe()?;
    let folder = own.parent().and_then(Path::parent).context("can't find the build folder")?;
    let pocketbench = folder.join("pocketbench");
    ensure!(pocketbench.is_file(), "pocketbench is not built: run `cargo build --release`");

    // Not in /tmp, which is often memory.
    let scratch = tempfile::tempdir_in(folder)?;
    let file = scratch.path().join("results.jsonl");
    println!("shape        samples  file MB  format  wall s   CPU s  peak RSS MB");
    for shape in args.shape.iter().filter_map(Shape::to_possible_value) {
        let shape = shape.get_name();
        for samples in &args.samples {
            // A child's peak starts from its parent's, so this process must stay small.
            let size = samples.to_string();
            let mut write = Command::new(&own);
            write.args(["--shape", shape, "--samples", &size, "--write"]).arg(&file);
            ensure!(write.status()?.success(), "can't write {}", file.display());
            let file_mb = fs::metadata(&file)?.len() as f64 / 1e6;
            for format in &args.format {
                let mut report = Command::new(&pocketbench);
                report.arg("report").arg(&file).args(["--format", format]).stdout(Stdio::null());
                let usage::Usage { wall_s, cpu_s, peak_mb } = usage::of(&mut report)?;
                println!(
                    "{shape:11} {samples:8} {file_mb:8.0}  {format:6} {wall_s:7.2} {cpu_s:7.2} \
                     {peak_mb:12.0}"
                );
            }
        }
    }
    Ok(())
}
