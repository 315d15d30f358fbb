//! Converts between ROS parameters and the node configuration.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use r2r::{Parameter, ParameterValue, indexmap::IndexMap};
use serde_json::Value;

use super::{
    arguments::RosArguments,
    logger::install_logger,
    middleware::create_node,
    parameter_sources::{read_parameter_file, read_parameter_sources},
};
use crate::{
    config::{NodeConfig, ParameterOverrides, stringify_value},
    model::ModelConfig,
    sensor::CameraRig,
};

/// Standard parameter of every ROS node; not part of `NodeConfig`.
const USE_SIM_TIME: &str = "use_sim_time";

/// The node of an executable, with what its command line specifies.
pub struct StartedNode {
    pub node: r2r::Node,
    pub arguments: RosArguments,
    pub use_sim_time: bool,
    /// Every parameter except `use_sim_time`.
    pub overrides: ParameterOverrides,
}

/// Validates the command line, creates the node, and installs its logger.
pub fn start_node(default_name: &str) -> Result<StartedNode> {
    let sources = read_parameter_sources()?;
    let arguments = RosArguments::parse()?;
    let mut node = create_node(default_name)?;
    install_logger(&mut node)?;
    let name = node.fully_qualified_name()?;
    let mut overrides = ParameterOverrides::resolve(&name, &sources, read_parameter_file)?;
    let text = overrides.values.remove(USE_SIM_TIME).map_or("false".into(), stringify_value);
    let use_sim_time = text.trim().to_lowercase().parse().with_context(|| {
        format!("parameter {USE_SIM_TIME}: expected true or false, but found '{text}'")
    })?;
    // For `ros2 param get`.
    let parameter = Parameter::new(ParameterValue::Bool(use_sim_time));
    node.params.lock().expect("not poisoned").insert(USE_SIM_TIME.into(), parameter);
    Ok(StartedNode { node, arguments, use_sim_time, overrides })
}

/// The current configuration, shared between threads and replaced by `ros2 param set`.
#[derive(Clone)]
pub struct SharedConfig(Arc<Mutex<Arc<NodeConfig>>>);

impl SharedConfig {
    pub fn get(&self) -> Arc<NodeConfig> {
        self.0.lock().expect("nothing panics under this lock").clone()
    }
}

/// Reads the configuration, and returns it with the task that serves `ros2 param` requests.
pub fn load_config(
    node: &mut r2r::Node,
    rig: CameraRig,
    overrides: ParameterOverrides,
) -> Result<(SharedConfig, impl Future<Output = ()> + use<>)> {
    let mut config = NodeConfig::from_overrides(overrides)?;
    config.config = config.config.with_default_model(rig.default_model());
    let model_config = config.config.read_metadata()?.design;
    let shared = SharedConfig(Arc::new(Mutex::new(config.into())));
    let service = Arc::new(Mutex::new(ParameterService { config: shared.clone(), model_config }));
    let (task, _changes) = node.make_derived_parameter_handler(service)?;
    Ok((shared, task))
}

fn to_json_value(name: &str, value: &ParameterValue) -> Result<Value> {
    Ok(match value.clone() {
        ParameterValue::Bool(value) => value.into(),
        ParameterValue::Integer(value) => value.into(),
        ParameterValue::Double(value) => value.into(),
        ParameterValue::String(text) => text.into(),
        ParameterValue::IntegerArray(values) => values.into(),
        ParameterValue::DoubleArray(values) => values.into(),
        ParameterValue::StringArray(strings) => strings.into(),
        other => {
            bail!("parameter {name}: expected a string, a number or a list, but found {other:?}")
        }
    })
}

fn to_ros_value(value: Value) -> ParameterValue {
    match value {
        Value::Bool(value) => ParameterValue::Bool(value),
        Value::String(value) => ParameterValue::String(value),
        number => (number.as_i64().map(ParameterValue::Integer))
            .or(number.as_f64().map(ParameterValue::Double))
            .unwrap_or(ParameterValue::NotSet),
    }
}

struct ParameterService {
    config: SharedConfig,
    model_config: ModelConfig,
}

impl ParameterService {
    fn build_updated_config(&self, name: &str, value: &ParameterValue) -> r2r::Result<NodeConfig> {
        let change = || {
            anyhow::ensure!(name != USE_SIM_TIME, "use_sim_time is read at start-up only");
            let config = self.config.get().with_parameter(name, to_json_value(name, value)?)?;
            self.model_config.resolve_input_size(config.config.input_size.0).map(|_| config)
        };
        change().map_err(|error| r2r::Error::ParameterValueConv {
            name: name.into(),
            msg: format!("{error:#}"),
        })
    }
}

impl r2r::RosParams for ParameterService {
    fn register_parameters(
        &mut self,
        _: &str,
        _: Option<Parameter>,
        parameters: &mut IndexMap<String, Parameter>,
    ) -> r2r::Result<()> {
        parameters.retain(|name, _| name == USE_SIM_TIME);
        for (name, value) in self.config.get().to_parameters() {
            parameters.insert(name, Parameter::new(to_ros_value(value)));
        }
        Ok(())
    }

    /// If this returns an error, r2r falls back to the registered values.
    fn get_parameter(&mut self, name: &str) -> r2r::Result<ParameterValue> {
        let value = self.config.get().to_parameters().remove(name);
        value.map(to_ros_value).ok_or(r2r::Error::InvalidParameterName { name: name.into() })
    }

    fn set_parameter(&mut self, name: &str, value: &ParameterValue) -> r2r::Result<()> {
        let config = self.build_updated_config(name, value)?;
        log::info!("{name} is now {}", config.to_parameters()[name]);
        *self.config.0.lock().expect("nothing panics under this lock") = config.into();
        Ok(())
    }

    fn check_parameter(&self, name: &str, value: &ParameterValue) -> r2r::Result<()> {
        self.build_updated_config(name, value).map(drop)
    }
}
