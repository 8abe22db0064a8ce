//! The execution provider behind a backend. The runtime leaves to its CPU provider, silently,
//! whatever this one doesn't take.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use ort::logging::LogLevel;
use ort::session::builder::SessionBuilder;
use ort::{AsPointer, api};
use pocketbench_protocol::Failure;

use crate::library::Library;
use crate::provider_api::{Device, Options, ProviderApi};
use crate::tensor::check;

pub(crate) struct Provider {
    pub(crate) api: ProviderApi,
    /// As the runtime's node assignment gives it.
    pub(crate) name: &'static str,
    /// For the evidence.
    pub(crate) device: String,
    pub(crate) emulated: bool,
    pub(crate) needs_fixed_shapes: bool,
    /// What to tell a user whose model it leaves to the CPU.
    pub(crate) takes: &'static str,
    pub(crate) source: Source,
    pub(crate) options: Options,
    pub(crate) session_entries: &'static [(&'static str, &'static str)],
    pub(crate) complaints: Arc<Complaints>,
}

pub(crate) enum Source {
    /// Compiled into the runtime, under this short name.
    BuiltIn(&'static CStr),
    PlugIn(Device),
}

/// The first of each kind in the log, which is the only place where a provider says why it declined.
#[derive(Default)]
pub(crate) struct Complaints {
    start: OnceLock<String>,
    node: OnceLock<String>,
}

impl Complaints {
    pub(crate) fn note(&self, level: LogLevel, message: &str) {
        let line = || message.split_whitespace().collect::<Vec<_>>().join(" ");
        if message.contains(START_FAILED) {
            self.start.get_or_init(line);
        } else if level >= LogLevel::Error || message.contains("failed") {
            self.node.get_or_init(line);
        }
    }

    pub(crate) fn of_a_node(&self) -> Option<&String> {
        self.node.get()
    }
}

impl Provider {
    /// Call after the export's own entries are set, so that they can't undo these.
    pub(crate) fn attach(
        &self,
        library: &Library,
        builder: SessionBuilder,
    ) -> Result<SessionBuilder> {
        let mut builder = self.configure(builder)?;
        let appended = match &self.source {
            Source::PlugIn(device) => {
                self.api.append(&mut builder, &library.environment, device, &self.options)
            }
            Source::BuiltIn(name) => {
                let (keys, values) = self.options.pointers();
                let (append, builder) =
                    (api().SessionOptionsAppendExecutionProvider, builder.ptr_mut());
                // SAFETY: both lists are this long, and their strings outlive the call.
                unsafe {
                    check(append(
                        builder,
                        name.as_ptr(),
                        keys.as_ptr(),
                        values.as_ptr(),
                        keys.len(),
                    ))
                }
            }
        };
        appended.map_err(|cause| {
            let cause = cause.to_string();
            Failure::unsupported(format!(
                "ONNX Runtime {} can't use {} ({}): run on a device whose runtime has it, or set \
                 ORT_DYLIB_PATH to such a build",
                library.version,
                self.name,
                cause.trim().trim_end_matches('.')
            ))
        })?;
        Ok(builder)
    }

    fn configure(&self, builder: SessionBuilder) -> ort::Result<SessionBuilder> {
        let complaints = self.complaints.clone();
        let log =
            move |level, _: &str, _: &str, _: &str, message: &str| complaints.note(level, message);
        let mut builder = builder
            .with_log_level(LogLevel::Warning)?
            .with_logger(Arc::new(log))?
            // This keeps only the names of the nodes, as the graph is shared out.
            .with_config_entry("session.record_ep_graph_assignment_info", "1")?;
        for (key, value) in self.session_entries {
            builder = builder.with_config_entry(key, value)?;
        }
        Ok(builder)
    }

    /// A provider that can't reach its hardware says so in the log, and the session opens anyway.
    pub(crate) fn check_started(&self) -> Result<(), Failure> {
        self.complaints.start.get().map_or(Ok(()), |cause| {
            Err(Failure::unsupported(format!("{} can't start on this device: {cause}", self.name)))
        })
    }
}

/// What QNN's plug-in logs when it can't load its backend or open the NPU.
const START_FAILED: &str = "SetupBackend failed";
