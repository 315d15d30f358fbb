//! Evaluation output for one bag: a text table, JSON and an HTML page.

mod html;
mod text;

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

pub use self::text::format_results;
use super::{Evaluation, EvaluationTrace};
use crate::{bag::Recording, types::Classes, util::files};

/// One model's results.
#[derive(Serialize)]
pub struct ModelResult {
    pub model: String,
    #[serde(flatten)]
    pub evaluation: Evaluation,
    #[serde(skip)]
    pub classes: Classes,
}

/// The first model's results, with the second model's under the key `compared`.
#[derive(Serialize)]
pub struct ReportSummary<'a> {
    #[serde(flatten)]
    first: &'a ModelResult,
    #[serde(skip_serializing_if = "Option::is_none")]
    compared: Option<&'a ModelResult>,
}

pub fn build_summary(entries: &[ModelResult]) -> ReportSummary<'_> {
    ReportSummary { first: &entries[0], compared: entries.get(1) }
}

/// Writes `report.json` and `report.html`. `latency` describes what the latency values measure.
pub fn write_report(
    directory: &Path,
    recording: &Recording,
    entries: &[ModelResult],
    latency: &str,
) -> Result<()> {
    let models: Vec<_> = entries.iter().map(DetailedResult::from_result).collect();
    let bag = recording.path().display().to_string();
    let json = serde_json::json!({ "bag": bag, "latency": latency, "models": models });
    files::write_atomically(&directory.join("report.json"), &serde_json::to_vec_pretty(&json)?)?;
    let page = html::render_page(recording, entries, latency)?;
    files::write_atomically(&directory.join("report.html"), page.as_bytes())?;
    log::info!("wrote {}", directory.join("report.html").display());
    Ok(())
}

#[derive(Serialize)]
struct DetailedResult<'a> {
    #[serde(flatten)]
    entry: &'a ModelResult,
    latency_median_ms: Option<f64>,
    latency_p99_ms: Option<f64>,
    #[serde(flatten)]
    trace: &'a EvaluationTrace,
}

impl<'a> DetailedResult<'a> {
    fn from_result(entry: &'a ModelResult) -> Self {
        let trace = &entry.evaluation.trace;
        Self {
            entry,
            latency_median_ms: trace.latency_quantile_ms(0.5),
            latency_p99_ms: trace.latency_quantile_ms(0.99),
            trace,
        }
    }
}
