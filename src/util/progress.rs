//! Progress bars. They draw on stderr if it is a terminal, and are cleared on completion.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub fn create_step_bar(label: &str, count: usize) -> ProgressBar {
    create_bar(label, count as u64, "{pos}/{len}")
}

pub fn create_byte_bar(label: &str, count: u64) -> ProgressBar {
    create_bar(label, count, "{bytes}/{total_bytes}")
}

fn create_bar(label: &str, length: u64, position: &str) -> ProgressBar {
    let template = format!("{{prefix}} {{wide_bar}} {position}, {{eta}} left {{msg}}");
    ProgressBar::new(length)
        .with_style(ProgressStyle::with_template(&template).expect("a valid template"))
        .with_prefix(label.to_owned())
        .with_finish(ProgressFinish::AndClear)
}
