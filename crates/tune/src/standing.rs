//! How far one route has come.

#[derive(Clone, Default)]
pub(crate) struct Standing {
    pub(crate) passed: bool,
    /// In the search alone.
    pub(crate) rounds: u32,
    pub(crate) dropped: Option<String>,
    /// Its last step in the search was cut.
    pub(crate) cut: bool,
}
