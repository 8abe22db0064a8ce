//! A model that is put together in memory, a key and a tensor at a time.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;
use pocketbench_models::gguf::{self, FILE_TYPE_F16, Metadata, TensorSpec, TensorType, Value, key};
use pocketbench_models::synthetic::SEED;
use pocketbench_models::synthetic::values::{gain, standard};

pub(super) struct Sketch {
    architecture: &'static str,
    pub metadata: Metadata,
    tensors: Vec<(TensorSpec, Vec<f32>)>,
    rng: Rng,
}

impl Sketch {
    pub fn new(architecture: &'static str, kind: &str) -> Sketch {
        let mut metadata = Metadata::default();
        metadata.set(key::ARCHITECTURE, architecture);
        metadata.set("general.type", kind);
        metadata.set("general.name", "pocketbench synthetic");
        metadata.set(key::FILE_TYPE, FILE_TYPE_F16);
        metadata.set(key::SYNTHETIC, true);
        Sketch { architecture, metadata, tensors: Vec::new(), rng: Rng::with_seed(SEED) }
    }

    /// Sets one of the architecture's own keys.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.metadata.set(&format!("{}.{key}", self.architecture), value);
    }

    /// `count` values with a mean of 0.
    pub fn draw(&mut self, count: u32, deviation: f32) -> Vec<f32> {
        (0..count).map(|_| deviation * standard(&mut self.rng)).collect()
    }

    /// Values in f16, for what ggml multiplies or convolves by.
    pub fn halves(&mut self, name: &str, dimensions: &[u32], values: Vec<f32>) {
        self.add(name, dimensions, TensorType::F16, values);
    }

    /// Values in f32, the only type that ggml applies one by one.
    pub fn floats(&mut self, name: &str, dimensions: &[u32], values: Vec<f32>) {
        self.add(name, dimensions, TensorType::F32, values);
    }

    /// Random values in f32.
    pub fn noise(&mut self, name: &str, dimensions: &[u32], deviation: f32) {
        let values = self.draw(dimensions.iter().product(), deviation);
        self.floats(name, dimensions, values);
    }

    /// A random matrix that multiplies its input's deviation by `scale`.
    pub fn matrix(&mut self, name: &str, inputs: u32, outputs: u32, scale: f32) {
        let values = self.draw(inputs * outputs, scale / (inputs as f32).sqrt());
        self.halves(&format!("{name}.weight"), &[inputs, outputs], values);
    }

    /// A matrix that passes its first inputs through, and adds random mixes of all, times `leak`.
    pub fn passage(&mut self, name: &str, inputs: u32, outputs: u32, leak: f32) {
        let mut values = self.draw(inputs * outputs, leak / (inputs as f32).sqrt());
        values.iter_mut().step_by(inputs as usize + 1).for_each(|diagonal| *diagonal += 1.0);
        self.halves(&format!("{name}.weight"), &[inputs, outputs], values);
    }

    /// A norm whose output has a deviation of about `scale`.
    pub fn norm(&mut self, name: &str, length: u32, scale: f32) {
        let values = (0..length).map(|_| scale * gain(&mut self.rng)).collect();
        self.floats(&format!("{name}.weight"), &[length], values);
    }

    fn add(&mut self, name: &str, dimensions: &[u32], kind: TensorType, values: Vec<f32>) {
        let dimensions = dimensions.iter().copied().map(u64::from).collect();
        self.tensors.push((TensorSpec { name: name.to_owned(), dimensions, kind }, values));
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        gguf::write(
            BufWriter::new(File::create(path)?),
            &self.metadata,
            &self.tensors,
            |(spec, _)| spec,
            |(spec, values), output| Ok(output.write_all(&spec.kind.encode(values)?)?),
        )
    }
}
