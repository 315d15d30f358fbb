//! Logs camera reports and publishes them on `/diagnostics`, and parses them back for `doctor`.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use anyhow::Result;
use r2r::{
    QosProfile,
    diagnostic_msgs::msg::{DiagnosticArray, DiagnosticStatus, KeyValue},
};

use crate::{
    config::NodeConfig,
    diagnostics::HealthReport,
    messages::topic,
    ros::support::clock::RosClock,
    types::{Diagnostic, DiagnosticCheck, DiagnosticLevel},
};

const HARDWARE_ID: &str = "scene_labeler";
const PUBLISH_PERIOD: Duration = Duration::from_secs(1);
/// Minimum interval between two logged warnings of the same kind.
const WARNING_INTERVAL: Duration = Duration::from_secs(5);

pub struct DiagnosticsPublisher {
    publisher: r2r::Publisher<DiagnosticArray>,
    clock: RosClock,
    node_name: String,
    camera_names: Vec<String>,
    device_diagnostic: Diagnostic,
    /// Times last logged and last seen, by camera index and diagnostic text without its digits.
    log_history: HashMap<(usize, String), [Instant; 2]>,
    last_published: Instant,
}

impl DiagnosticsPublisher {
    pub fn new(
        node: &mut r2r::Node,
        config: &NodeConfig,
        clock: RosClock,
        device: Diagnostic,
    ) -> Result<Self> {
        Ok(Self {
            publisher: node.create_publisher(topic::DIAGNOSTICS, QosProfile::default())?,
            clock,
            node_name: node.fully_qualified_name()?.trim_start_matches('/').into(),
            camera_names: config.cameras.iter().map(|camera| camera.name.clone()).collect(),
            device_diagnostic: device,
            log_history: HashMap::new(),
            last_published: Instant::now(),
        })
    }

    pub fn update(&mut self, reports: Vec<HealthReport>) -> Result<()> {
        for (camera_index, report) in reports.iter().enumerate() {
            for diagnostic in &report.diagnostics {
                self.log_throttled(camera_index, diagnostic);
            }
        }
        self.log_history.retain(|_, [_, last_seen]| last_seen.elapsed() < WARNING_INTERVAL);
        if self.last_published.elapsed() >= PUBLISH_PERIOD {
            self.last_published = Instant::now();
            let mut array = DiagnosticArray::default();
            (array.header.stamp.sec, array.header.stamp.nanosec) = self.clock.now().to_parts();
            let cameras = self.camera_names.iter().zip(reports);
            array.status = cameras.map(|(name, report)| self.build_status(name, report)).collect();
            self.publisher.publish(&array)?;
        }
        Ok(())
    }

    /// Logs a persistent warning or error every `WARNING_INTERVAL`, and an OK diagnostic once.
    fn log_throttled(&mut self, camera_index: usize, Diagnostic { level, text, .. }: &Diagnostic) {
        let (kind, now) = (text.replace(char::is_numeric, ""), Instant::now());
        let [last_logged, last_seen] =
            self.log_history.entry((camera_index, kind)).or_insert([now; 2]);
        *last_seen = now;
        if *last_logged == now
            || *level > DiagnosticLevel::Ok && now - *last_logged >= WARNING_INTERVAL
        {
            *last_logged = now;
            let name = &self.camera_names[camera_index];
            let level =
                if *level == DiagnosticLevel::Ok { log::Level::Info } else { log::Level::Warn };
            log::log!(level, "{name}{}{text}", if name.is_empty() { "" } else { ": " });
        }
    }

    fn build_status(&self, camera: &str, report: HealthReport) -> DiagnosticStatus {
        let HealthReport { statistics, diagnostics } = report;
        let worst = diagnostics.first().filter(|diagnostic| diagnostic.level > DiagnosticLevel::Ok);
        let to_entry = |Diagnostic { level, check, text, .. }: &Diagnostic| {
            (format!("{}: {}", level.name(), check.name()), text.clone())
        };
        let entries = diagnostics.iter().chain([&self.device_diagnostic]).map(to_entry);
        // The text can contain a NUL from an input message, which would make r2r panic.
        let to_key_value =
            |(key, value): (String, String)| KeyValue { key, value: value.replace('\0', "") };
        let camera = if camera.is_empty() { "camera" } else { camera };
        DiagnosticStatus {
            level: worst.map_or(DiagnosticLevel::Ok, |diagnostic| diagnostic.level) as u8,
            name: format!("{}: {camera}", self.node_name),
            message: worst.map_or("OK".into(), |diagnostic| diagnostic.text.replace('\0', "")),
            hardware_id: HARDWARE_ID.into(),
            values: statistics.into_iter().chain(entries).map(to_key_value).collect(),
        }
    }
}

/// Decodes a `status` from another process: a key is a statistic's name or `LEVEL: CHECK`.
/// Returns `None` if it is not from a segmentation node.
pub fn parse_diagnostics(status: &DiagnosticStatus) -> Option<Vec<Diagnostic>> {
    let DiagnosticStatus { name, values, hardware_id, .. } = status;
    let parse_entry = |KeyValue { key, value }: &KeyValue| {
        let (level, check) = key.split_once(": ")?;
        let (level, check) = (level.parse().ok()?, check.parse().ok()?);
        Some(Diagnostic { level, check, text: format!("{name}: {value}"), remedy: None })
    };
    let rates = values.iter().filter(|pair| pair.key.ends_with("(Hz)"));
    let rates: Vec<_> = rates.map(|KeyValue { key, value }| format!("{key} {value}")).collect();
    let mut diagnostics = vec![DiagnosticCheck::Topic.ok(format!("{name}: {}", rates.join(", ")))];
    diagnostics.extend(values.iter().filter_map(parse_entry));
    (hardware_id == HARDWARE_ID).then_some(diagnostics)
}
