//! A warning on a row.

pub(super) struct Mark {
    pub label: String,
    pub meaning: String,
}

impl Mark {
    /// A label applies if it has a meaning.
    pub(super) fn those_that_apply<const N: usize>(
        marks: [(&str, Option<String>); N],
    ) -> Vec<Self> {
        let marks = marks.into_iter();
        marks
            .filter_map(|(label, meaning)| Some(Self { label: label.into(), meaning: meaning? }))
            .collect()
    }
}

pub(super) fn labels<'a>(marks: impl IntoIterator<Item = &'a Mark>) -> String {
    marks.into_iter().map(|mark| mark.label.as_str()).collect::<Vec<_>>().join(", ")
}
