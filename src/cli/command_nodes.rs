//! `train_node` and `replay_node`, whose ROS parameters are the options of `train` and `replay`.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use clap::{Arg, ArgAction, Args, Command};
use serde_json::Value;

use super::{replay::ReplayArgs, train::TrainingArgs};
use crate::{
    config::{stringify_value, unknown_parameter_error},
    ros::{CommandNode, run_interruptible},
    util::files,
};

pub fn run_train_node() -> Result<()> {
    run_interruptible(|stop| {
        let (node, args) = create_node::<TrainingArgs>("train_node")?;
        node.run_training(&args.into(), stop)
    })
}

/// Call [`crate::ros::isolate_dds`] first.
pub fn run_replay_node() -> Result<()> {
    run_interruptible(|stop| {
        let (_node, args) = create_node::<ReplayArgs>("replay_node")?;
        args.run_until_stopped(stop)
    })
}

/// Returns each option under its field's name, and also under its long name if that differs.
pub fn list_parameters(command: &Command) -> BTreeMap<String, &Arg> {
    let name_option = |arg| {
        let long_name = Arg::get_long(arg).map(|long| long.replace('-', "_"));
        long_name.into_iter().chain([arg.get_id().to_string()]).map(move |name| (name, arg))
    };
    command.get_arguments().flat_map(name_option).collect()
}

/// Creates the node `name`, and parses its parameters as the options of `T`.
fn create_node<T: Args>(name: &'static str) -> Result<(CommandNode, T)> {
    let (node, overrides) = CommandNode::start(name)?;
    let command = T::augment_args(Command::new(name));
    let options = list_parameters(&command);
    let known_names = Vec::from_iter(options.keys().cloned());
    let (mut args, mut positional) = (vec![name.to_owned()], vec!["--".to_owned()]);
    for (key, value) in overrides.into_node_parameters(&known_names) {
        let Some(arg) = options.get(&key) else {
            return Err(unknown_parameter_error(&key, options.keys().map(String::as_str)));
        };
        let is_list = matches!(arg.get_action(), ArgAction::Append);
        let values = match value {
            Value::Array(items) if is_list => items.into_iter().map(stringify_value).collect(),
            Value::String(text) if is_list => {
                text.split(',').map(|item| item.trim().into()).collect()
            }
            other => vec![stringify_value(other)],
        };
        let values = values.iter().map(|text| files::expand_home(text).display().to_string());
        match arg.get_long() {
            None => positional.extend(values),
            Some(long) if arg.get_action().takes_values() => {
                args.extend(values.map(|text| format!("--{long}={text}")))
            }
            Some(long) => {
                // A flag's parameter is named after its field, such as use_depth for --no-depth.
                let is_inverted =
                    matches!(arg.get_action(), ArgAction::SetFalse) && arg.get_id() == key.as_str();
                let is_true = values.collect::<String>().to_lowercase().parse::<bool>();
                let is_true =
                    is_true.map_err(|_| anyhow!("parameter {key}: expected true or false"))?;
                args.extend((is_true != is_inverted).then(|| format!("--{long}")));
            }
        }
    }
    let matches = command.try_get_matches_from([args, positional].concat());
    let convert_error = |error: clap::Error| {
        let text = error.to_string();
        let summary = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        anyhow!("invalid parameters: {}", summary.split_whitespace().collect::<Vec<_>>().join(" "))
    };
    Ok((node, T::from_arg_matches(&matches.map_err(convert_error)?)?))
}
