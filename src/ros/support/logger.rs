//! Forwards `log` records to the ROS logger, whose level is set by `--log-level`.

use std::{
    sync::Mutex,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use log::{Level, Metadata, Record};
use r2r::{LogSeverity, QosProfile, builtin_interfaces::msg::Time, rcl_interfaces::msg::Log};

struct RosLogger {
    name: String,
    rosout: Option<Mutex<r2r::Publisher<Log>>>,
}

pub fn install_logger(node: &mut r2r::Node) -> Result<()> {
    // After Humble, rcl leaves /rosout to the client library, and r2r does not publish it.
    let qos =
        QosProfile::default().keep_last(1000).transient_local().lifespan(Duration::from_secs(10));
    let rosout = (r2r::ROS_DISTRO != "humble").then(|| node.create_publisher("/rosout", qos));
    let logger =
        RosLogger { name: node.logger().to_owned(), rosout: rosout.transpose()?.map(Mutex::new) };
    log::set_boxed_logger(Box::new(logger))?;
    log::set_max_level(log::LevelFilter::Debug);
    Ok(())
}

impl log::Log for RosLogger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= Level::Warn || metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let (severity, level) = match record.level() {
            Level::Error => (LogSeverity::Error, 40),
            Level::Warn => (LogSeverity::Warn, 30),
            Level::Info => (LogSeverity::Info, 20),
            Level::Debug | Level::Trace => (LogSeverity::Debug, 10),
        };
        // The text can contain a NUL from an input message, which would make r2r panic.
        let msg = record.args().to_string().replace('\0', "\\0");
        let (file, line) = (record.file().unwrap_or_default(), record.line().unwrap_or_default());
        r2r::log(&msg, &self.name, file, line, severity);

        // r2r logs its own publish failures; publishing those would recurse.
        let is_published = record.level() <= Level::Info && !record.target().starts_with("r2r");
        if let Some(rosout) = self.rosout.as_ref().filter(|_| is_published) {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            let stamp = Time { sec: now.as_secs() as i32, nanosec: now.subsec_nanos() };
            let (name, file) = (self.name.clone(), file.to_owned());
            let entry = Log { stamp, level, name, msg, file, line, function: String::new() };
            // Fails only after the node is destroyed, and the text is already on the console.
            let _ = rosout.lock().map(|publisher| publisher.publish(&entry));
        }
    }

    fn flush(&self) {}
}
