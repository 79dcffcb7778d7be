//! The form of the output.

/// Prints the head of a Markdown table.
pub fn table(columns: &str) {
    println!(
        "| {columns} |\n|{}",
        "---|".repeat(columns.split('|').count())
    );
}
