//! How the scripts print sysfs: one row for each folder.

/// Defines `pb_row FOLDER FILE...`, which prints the folder and each file's first line, with tabs
/// between. It uses builtins alone, as a fork would take CPU time from the case being timed.
macro_rules! row_function {
    () => {
        "pb_row() { pb_folder=$1; pb_line=$1; shift; for pb_file in \"$@\"; do pb_value=; \
         read -r pb_value <\"$pb_folder/$pb_file\"; pb_line=\"$pb_line\t$pb_value\"; done; \
         echo \"$pb_line\"; }\n"
    };
}
pub(super) use row_function;

/// A line of script that prints a row; empty for a name that no shell can take.
pub(super) fn row_command(folder: &str, files: &str) -> String {
    shlex::try_quote(folder).map(|word| format!("pb_row {word} {files}\n")).unwrap_or_default()
}
