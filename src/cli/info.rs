//! The `info` command, which lists a bag's topics and suggests commands for it.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::OutputFormat;
use crate::{
    bag::{Bag, Recording, ScanExtent, TopicOverrides},
    camera_pipeline::check_recording,
    messages::Topic,
    sensor::SensorConfig,
    types::{Diagnostic, DiagnosticCheck, DiagnosticLevel, Remedy},
};

#[derive(Args)]
pub struct InfoArgs {
    bag: PathBuf,
    #[command(flatten)]
    report: OutputFormat,
}

#[derive(Serialize)]
struct TopicSummary<'a> {
    #[serde(flatten)]
    topic: &'a Topic,
    messages: u64,
}

#[derive(Default, Serialize)]
struct BagUsage {
    /// The camera topics that would be read.
    inputs: Vec<String>,
    /// Suggested command lines; `None` if the command would fail.
    label: Option<String>,
    train: Option<String>,
    findings: Vec<Diagnostic>,
}

#[derive(Serialize)]
struct BagDescription<'a> {
    topics: Vec<TopicSummary<'a>>,
    #[serde(flatten)]
    usage: BagUsage,
}

impl InfoArgs {
    pub fn run(self) -> Result<()> {
        // Suppress logged warnings: they are reported as diagnostics.
        log::set_max_level(log::LevelFilter::Error);
        let bag = Bag::open(&self.bag)?.into();
        let mut usage = self.detect_usage(&bag)?;
        usage.findings.extend(
            bag.get_data_losses().into_iter().map(|loss| DiagnosticCheck::Bag.warning(loss)),
        );
        let topics = bag.topics().iter().map(|(topic, &messages)| TopicSummary { topic, messages });
        let description = BagDescription { topics: topics.collect(), usage };
        self.report.print_result(&description, description.to_text())
    }

    /// Tries to read the first frames with default options, then a suggested fix, then --no-depth.
    fn detect_usage(&self, bag: &std::sync::Arc<Bag>) -> Result<BagUsage> {
        let (mut remedy, mut problems) = (None, Vec::new());
        loop {
            let (mut sensor, topics) = (SensorConfig::default(), TopicOverrides::default());
            remedy.into_iter().for_each(|remedy| sensor.apply_remedy(remedy));
            let diagnostics =
                match Recording::new(bag.clone(), &sensor, &topics, ScanExtent::Prefix) {
                    Ok(recording) => match check_recording(&recording, 1) {
                        (diagnostics, Some(_)) => {
                            problems.extend(diagnostics);
                            return self.suggest_commands(&recording, remedy, problems);
                        }
                        (diagnostics, None) => diagnostics,
                    },
                    Err(error) => vec![DiagnosticCheck::Topic.diagnose_error(&error)],
                };
            if !sensor.use_depth {
                return Ok(BagUsage { findings: problems, ..BagUsage::default() });
            }
            let suggested = diagnostics.iter().find_map(|diagnostic| diagnostic.remedy);
            remedy = suggested.filter(|_| remedy.is_none()).or(Some(Remedy::NoDepth));
            problems.extend(diagnostics);
        }
    }

    fn suggest_commands(
        &self,
        recording: &Recording,
        remedy: Option<Remedy>,
        diagnostics: Vec<Diagnostic>,
    ) -> Result<BagUsage> {
        let path = self.bag.to_string_lossy();
        let path = if path.starts_with('-') { format!("./{path}").into() } else { path };
        let bag = shlex::try_quote(&path)?;
        let option = remedy.map(|remedy| format!(" {remedy}")).unwrap_or_default();
        let downgrade = |diagnostic: Diagnostic| Diagnostic {
            level: diagnostic.level.min(DiagnosticLevel::Warning),
            ..diagnostic
        };
        // Reading only the start of a bag splits message pairs, so its drop cause is spurious.
        let is_relevant =
            |diagnostic: &Diagnostic| Some(diagnostic) != recording.drop_cause.as_ref();
        let train = format!("scene_labeler train {bag} --out run{option}");
        Ok(BagUsage {
            inputs: recording.get_input_topics().into_iter().map(str::to_owned).collect(),
            label: Some(format!("scene_labeler label {bag} --png masks{option}")),
            train: recording.has_label_topics.then_some(train),
            findings: diagnostics.into_iter().filter(is_relevant).map(downgrade).collect(),
        })
    }
}

impl BagDescription<'_> {
    fn to_text(&self) -> String {
        let width =
            self.topics.iter().map(|summary| summary.topic.name.chars().count()).max().unwrap_or(0);
        let row = |TopicSummary { topic, messages }: &TopicSummary| {
            format!("{messages:>8}  {:<width$}  {}", topic.name, topic.message_type)
        };
        let mut lines: Vec<_> = self.topics.iter().map(row).collect();
        lines.push(String::new());
        let BagUsage { inputs, label, train, findings } = &self.usage;
        let faults = findings.iter().filter(|diagnostic| diagnostic.level > DiagnosticLevel::Ok);
        lines.extend(faults.map(Diagnostic::format_line));
        lines.push(match label {
            Some(command) => format!("To label {}:\n  {command}", inputs.join(", ")),
            None => "The bag has no usable camera input.".into(),
        });
        lines.extend(label.as_ref().map(|_| match train {
            Some(command) => format!("To train on its labels:\n  {command}"),
            None => {
                "The bag has no labels: to train, use `extract` and --labels, or --teacher.".into()
            }
        }));
        lines.join("\n")
    }
}
