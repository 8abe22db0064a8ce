//! The parts of a record that a tool or a server doesn't tell. Each is stored as null or empty.

use pocketbench_protocol::{
    Bytes, Connection, DeviceProfile, ModelFormat, ModelInfo, Nanos, Trace,
};

pub(crate) fn weights() -> ModelInfo {
    ModelInfo {
        format: ModelFormat::Other,
        sha256: String::new(),
        bytes: Bytes(0),
        architecture: String::new(),
        parameters: None,
        synthetic: false,
        fingerprint: None,
        approximation: None,
    }
}

pub(crate) fn device(id: String, name: &str) -> DeviceProfile {
    DeviceProfile {
        id,
        name: name.into(),
        connection: Connection::Host,
        os: String::new(),
        arch: String::new(),
        soc: None,
        cores: 0,
        cpu_features: Vec::new(),
        memory_bytes: None,
        emulated: false,
    }
}

pub(crate) fn trace(prompt_tokens: u32) -> Trace {
    Trace {
        prompt_tokens,
        prefill_ns: Nanos(0),
        token_ns: Vec::new(),
        prefill_cpu_ns: None,
        decode_cpu_ns: None,
    }
}
