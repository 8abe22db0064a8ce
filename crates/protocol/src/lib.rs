//! What pocketbench's parts say to each other, and what they store.
//!
//! The host sends a runner [`Job`]s and gets [`Event`]s back, one JSON object a line. It stores
//! [`Entry`]s the same way. Readers of both ignore fields that they don't know, so a field may be
//! added with a default, but none is ever renamed or removed.

mod check;
mod conditions;
mod details;
mod entry;
mod event;
mod figures;
mod generation;
mod job;
#[cfg(feature = "json-schema")]
mod json_schema;
mod load;
mod media;
mod names;
mod one_pass;
mod outside;
mod profile;
mod query;
mod record;
mod speculation;
mod summary;
mod token_times;
mod units;

pub use check::{Agreement, Check, Verdict};
pub use conditions::{Conditions, ConditionsSummary, Draw, Energy, Gauge, Heat, PowerState, Timed};
pub use details::{
    Bandwidth, CellDetails, Launch, MemoryNeed, Restart, SampleDetails, SummaryDetails,
};
pub use entry::{CellEntry, Detailed, Entry, Row, SampleEntry};
pub use event::{
    Buffer, EngineInfo, Event, Failure, FailureKind, Generated, Loaded, Logits, Memory,
    PROTOCOL_VERSION, Placement, Trace,
};
pub use figures::{
    CaseFigures, Cause, Change, DraftTotals, Latency, PerToken, RoundFigures, Slowdown, TtftSplit,
    Window, Witness,
};
pub use generation::{GeneratedDetails, PromptDetails, ScoredDetails};
pub use job::{Job, LoadSpec, Request, TokenId};
#[cfg(feature = "json-schema")]
pub use json_schema::json_schema;
pub use load::{Evidence, KvType, LoadDetails, LoadedDetails, Settings, Share};
pub use media::{Media, MediaFacts, MediaKind, ProjectorInfo, Span, Stages};
pub use names::{Backend, Engine, InvalidName};
pub use outside::{Outside, RealCounts, Reported, Timing};
pub use profile::{Connection, DeviceProfile, ModelFormat, ModelInfo};
pub use query::{Footprint, HelloDetails, Query, Reply};
pub use record::{Case, Cell, CellKey, Record, RecordError, Round, Run, SCHEMA, Sample};
pub use speculation::{DraftMethod, Drafter, Drafting, Drafts, Fidelity, Speculation};
pub use summary::{CaseSummary, Noise, Speed, Status, Summary};
pub use units::{Bytes, Nanos};
