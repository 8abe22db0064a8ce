//! Times `pocketbench report` on large, invented results files.

mod results;
mod usage;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use results::Shape;
use usage::Usage;

#[derive(Parser)]
#[command(about = "Time `pocketbench report` on large results files, and read its peak memory")]
struct Args {
    #[arg(long, value_delimiter = ',', default_value = "100000,400000")]
    samples: Vec<u32>,
    #[arg(long, value_delimiter = ',', default_value = "many-cells,many-rounds,cut-short")]
    shape: Vec<Shape>,
    /// As `report` takes it
    #[arg(long, value_delimiter = ',', default_value = "table,json")]
    format: Vec<String>,
    /// Each takes the sizes in turn; the middle time and the highest peak are printed
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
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
    println!("shape        samples  file MB  format  wall s   CPU s  peak RSS MB");
    for shape in args.shape.iter().filter_map(Shape::to_possible_value) {
        let shape = shape.get_name();
        let mut timings = Vec::new();
        for (index, samples) in args.samples.iter().enumerate() {
            let file = scratch.path().join(format!("{index}.jsonl"));
            // A child's peak starts from its parent's, so this process must stay small.
            let mut write = Command::new(&own);
            write.args(["--shape", shape, "--samples", &samples.to_string(), "--write"]).arg(&file);
            ensure!(write.status()?.success(), "can't write {}", file.display());
            // Otherwise the kernel writes it out while it is being read.
            File::open(&file)?.sync_all()?;
            timings.extend(
                args.format.iter().map(|format| (samples, file.clone(), format, Vec::new())),
            );
        }
        for _ in 0..args.rounds {
            for (_, file, format, usages) in &mut timings {
                let mut report = Command::new(&pocketbench);
                report.arg("report").arg(file).args(["--format", format]).stdout(Stdio::null());
                usages.push(usage::of(&mut report)?);
            }
        }
        for (samples, file, format, mut usages) in timings {
            usages.sort_by(|a, b| a.wall_s.total_cmp(&b.wall_s));
            let Usage { wall_s, cpu_s, .. } = usages[usages.len() / 2];
            let peak_mb = usages.iter().map(|usage| usage.peak_mb).fold(0.0, f64::max);
            let file_mb = fs::metadata(&file)?.len() as f64 / 1e6;
            println!(
                "{shape:11} {samples:8} {file_mb:8.0}  {format:6} {wall_s:7.2} {cpu_s:7.2} \
                 {peak_mb:12.0}"
            );
        }
    }
    Ok(())
}
