//! The scoring and report options of `eval` and `replay`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use crate::{
    bag::Recording,
    config::Config,
    eval::{
        ClassFilter,
        report::{ModelResult, write_report},
    },
};

#[derive(Args)]
pub struct ReportArgs {
    /// Comma-separated classes whose labelled pixels are excluded from scoring
    #[arg(long, value_delimiter = ',', value_name = "CLASSES")]
    pub ignore: Vec<String>,
    /// Output directory for report.json and report.html
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    /// A second model to evaluate and compare with the first, on the classes that both have
    #[arg(long, value_name = "MODEL")]
    compare: Option<String>,
    /// Exit with status 1 if the first model's mIoU is below this percentage. A labelled frame
    /// that gets no mask counts as 0
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    min_miou: Option<f64>,
}

impl ReportArgs {
    pub fn requires_labels(&self) -> bool {
        self.report.is_some() || self.compare.is_some() || self.min_miou.is_some()
    }

    /// Calls `evaluate` for the configured model, then for the `--compare` model, if any.
    pub fn evaluate_models(
        &self,
        config: &Config,
        recording: &Recording,
        evaluate: impl Fn(&Config, ClassFilter) -> Result<ModelResult>,
    ) -> Result<Vec<ModelResult>> {
        let with_model = |model: &String| {
            Config { model: model.clone(), ..config.clone() }
                .with_default_model(recording.rig.default_model())
        };
        let configs: Vec<_> =
            [&config.model].into_iter().chain(&self.compare).map(with_model).collect();
        let load_classes =
            |config: &Config| config.load_class_mapping(&config.read_metadata()?.classes);
        let compared = configs.iter().filter(|_| self.compare.is_some()).map(load_classes);
        let compared = compared.collect::<Result<Vec<_>>>()?;
        let filter = ClassFilter { ignored: &self.ignore, compared: &compared };
        configs.iter().map(|config| evaluate(config, filter)).collect()
    }

    /// Writes the report if `--report` is set, then fails if the first model is below `min_miou`.
    /// `latency` describes what the latency values measure.
    pub fn finish_report(
        &self,
        recording: &Recording,
        entries: &[ModelResult],
        latency: &str,
    ) -> Result<()> {
        if let Some(directory) = &self.report {
            write_report(directory, recording, entries, latency)?;
        }
        let evaluation = &entries[0].evaluation;
        let (miou, min_miou) = (evaluation.compute_gated_miou(), self.min_miou.unwrap_or(0.0));
        let note = match evaluation.dropped_labelled {
            0 => String::new(),
            count => format!(" with the {count} labelled frames that got no mask counted as 0"),
        };
        ensure!(
            miou >= min_miou,
            "the mIoU is {miou:.2}{note}, below the {min_miou} required by --min-miou"
        );
        Ok(())
    }
}

/// Rejects fractions such as 0.55, which as a percentage would let every model pass.
fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').trim().parse().ok();
    number
        .filter(|&n| n == 0.0 || (1.0..=100.0).contains(&n))
        .ok_or("expected a percentage from 1 to 100, such as 55")
}
