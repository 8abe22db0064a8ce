//! Parses a GGUF header, trusting none of its counts.

use std::collections::HashSet;
use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{Header, MAGIC, Metadata, Tensor, TensorSpec, TensorType, Value, ValueType};

/// Real models have tens of keys and at most a few thousand tensors.
const MAX_KEYS_OR_TENSORS: u64 = 1 << 16;
/// In all arrays together. A 262,144-token vocabulary with its merges has under two million.
const MAX_ARRAY_ITEMS: u64 = 1 << 23;
/// Room for the largest vocabularies and an embedded tokenizer.json, several times over.
const MAX_HEADER_BYTES: u64 = 256 << 20;
/// The format allows arrays of arrays, though ggml reads none. This keeps the recursion shallow.
const MAX_NESTING: u32 = 4;
/// ggml's own limit.
const MAX_DIMENSIONS: u64 = 4;

/// Reads the header of a file of `size` bytes, and checks that its tensors lie within that size.
pub(super) fn read(input: impl Read, size: u64) -> Result<Header> {
    let mut reader = Reader { input, size, position: 0, items_left: MAX_ARRAY_ITEMS };
    ensure!(&reader.fixed()? == MAGIC, "not a GGUF file: give the path of a model in GGUF format");
    check_version(reader.u32()?)?;
    let tensor_count = within(reader.u64()?, MAX_KEYS_OR_TENSORS, "tensors")?;
    let key_count = within(reader.u64()?, MAX_KEYS_OR_TENSORS, "keys")?;

    let mut metadata = Metadata::default();
    for _ in 0..key_count {
        let key = reader.name()?;
        let kind = reader.value_type()?;
        ensure!(
            metadata.get(&key).is_none(),
            corrupt(&format!("key {} is there twice", quote(&key)))
        );
        metadata.set(&key, reader.value(kind, 0)?);
    }
    let mut tensors = (0..tensor_count).map(|_| reader.tensor()).collect::<Result<Vec<_>>>()?;

    let alignment =
        metadata.alignment().ok_or_else(|| corrupt("its alignment is not a power of two"))?;
    let data_start = reader.position.next_multiple_of(alignment);
    for tensor in &mut tensors {
        tensor.position = tensor.position.saturating_add(data_start);
    }
    let expected = data_end(&tensors)?;
    ensure!(
        expected <= size,
        "truncated in its tensor data (expected {expected} bytes, found {size}): download or copy it again"
    );
    Ok(Header { metadata, tensors })
}

/// Like ggml, refuses tensors that share a name or bytes: they would count twice in every size.
fn data_end(tensors: &[Tensor]) -> Result<u64> {
    let (mut names, mut spans) = (HashSet::new(), Vec::new());
    let fault = |name: &str, what: &str| corrupt(&format!("tensor {} {what}", quote(name)));
    for Tensor { spec, position } in tensors {
        ensure!(names.insert(&spec.name), fault(&spec.name, "is there twice"));
        let end = least_bytes(spec).and_then(|bytes| position.checked_add(bytes));
        let end = end.ok_or_else(|| fault(&spec.name, "has an impossible size"))?;
        spans.push((*position, end, &spec.name));
    }
    spans.sort_unstable();
    spans.into_iter().try_fold(0, |taken, (start, end, name)| {
        ensure!(start >= taken, fault(name, "overlaps another"));
        Ok(end)
    })
}

/// A type that is newer than our table is the engine's to judge. All we know is that it takes room.
fn least_bytes(spec: &TensorSpec) -> Option<u64> {
    match spec.kind.block() {
        Some(_) => spec.bytes(),
        None => spec.elements().map(|elements| elements.min(1)),
    }
}

fn check_version(version: u32) -> Result<()> {
    match (version, version.swap_bytes()) {
        (2 | 3, _) => Ok(()),
        (1, _) => {
            bail!("GGUF version 1, which engines no longer read: download a newer conversion")
        }
        (_, 1..=3) => {
            bail!("a big-endian GGUF, which phones can't run: use the little-endian file")
        }
        _ => bail!("GGUF version {version}, not 2 or 3: download it again, or update pocketbench"),
    }
}

fn corrupt(cause: &str) -> anyhow::Error {
    anyhow!("corrupt GGUF header ({cause}): download or copy it again")
}

/// A name from a damaged file can be of any length, and hold anything.
fn quote(name: &str) -> String {
    format!("{:?}", String::from_iter(name.chars().take(64)))
}

fn within(count: u64, limit: u64, what: &str) -> Result<u64> {
    ensure!(count <= limit, corrupt(&format!("it claims {count} {what}")));
    Ok(count)
}

struct Reader<R> {
    input: R,
    size: u64,
    position: u64,
    items_left: u64,
}

impl<R: Read> Reader<R> {
    /// Accounts for `length` bytes before anything is allocated for them.
    fn claim(&mut self, length: u64) -> Result<()> {
        let end =
            within(self.position.saturating_add(length), MAX_HEADER_BYTES, "bytes of metadata")?;
        ensure!(
            end <= self.size,
            "truncated in its header (expected at least {end} bytes, found {}): download or copy it again",
            self.size
        );
        self.position = end;
        Ok(())
    }

    fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.claim(N as u64)?;
        let mut bytes = [0; N];
        self.input.read_exact(&mut bytes).context("can't read it")?;
        Ok(bytes)
    }

    fn u32(&mut self) -> Result<u32> {
        self.fixed().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Result<u64> {
        self.fixed().map(u64::from_le_bytes)
    }

    fn text(&mut self) -> Result<Vec<u8>> {
        let length = self.u64()?;
        self.claim(length)?;
        let mut bytes = vec![0; usize::try_from(length)?];
        self.input.read_exact(&mut bytes).context("can't read it")?;
        Ok(bytes)
    }

    fn name(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.text()?).into_owned())
    }

    fn value_type(&mut self) -> Result<ValueType> {
        let id = self.u32()?;
        ValueType::from_id(id).ok_or_else(|| corrupt(&format!("unknown value type {id}")))
    }

    fn value(&mut self, kind: ValueType, depth: u32) -> Result<Value> {
        Ok(match kind {
            ValueType::U8 => Value::U8(u8::from_le_bytes(self.fixed()?)),
            ValueType::I8 => Value::I8(i8::from_le_bytes(self.fixed()?)),
            ValueType::U16 => Value::U16(u16::from_le_bytes(self.fixed()?)),
            ValueType::I16 => Value::I16(i16::from_le_bytes(self.fixed()?)),
            ValueType::U32 => Value::U32(self.u32()?),
            ValueType::I32 => Value::I32(i32::from_le_bytes(self.fixed()?)),
            ValueType::U64 => Value::U64(self.u64()?),
            ValueType::I64 => Value::I64(i64::from_le_bytes(self.fixed()?)),
            ValueType::F32 => Value::F32(f32::from_le_bytes(self.fixed()?)),
            ValueType::F64 => Value::F64(f64::from_le_bytes(self.fixed()?)),
            ValueType::Bool => Value::Bool(self.fixed()? != [0]),
            ValueType::Text => Value::Text(self.text()?),
            ValueType::Array => {
                ensure!(depth < MAX_NESTING, corrupt("its arrays are nested too deeply"));
                let kind = self.value_type()?;
                let count = within(self.u64()?, self.items_left, "array items")?;
                self.items_left -= count;
                Value::Array(
                    kind,
                    (0..count).map(|_| self.value(kind, depth + 1)).collect::<Result<_>>()?,
                )
            }
        })
    }

    /// Its position is still counted from the start of the data.
    fn tensor(&mut self) -> Result<Tensor> {
        let name = self.name()?;
        let rank = within(self.u32()?.into(), MAX_DIMENSIONS, "dimensions")?;
        let dimensions = (0..rank).map(|_| self.u64()).collect::<Result<_>>()?;
        let kind = TensorType(self.u32()?);
        Ok(Tensor { spec: TensorSpec { name, dimensions, kind }, position: self.u64()? })
    }
}
