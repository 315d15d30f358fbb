//! The hidden `parameters` command, from which the launch files declare their arguments.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use clap::{Args, Command};

use super::{command_nodes::list_parameters, replay::ReplayArgs, train::TrainingArgs};
use crate::config::NodeConfig;

const RGBD_FILE: &str = include_str!("../../config/rgbd.yaml");
const STEREO_FILE: &str = include_str!("../../config/stereo.yaml");

#[derive(Args)]
pub struct ParameterListArgs {
    /// rgbd_node, stereo_node, train_node or replay_node
    node: String,
}

impl ParameterListArgs {
    pub fn run(self) -> Result<()> {
        let descriptions = match self.node.as_str() {
            "rgbd_node" => describe_camera_parameters(RGBD_FILE, STEREO_FILE),
            "stereo_node" => describe_camera_parameters(STEREO_FILE, RGBD_FILE),
            "train_node" => describe_options::<TrainingArgs>(),
            "replay_node" => describe_options::<ReplayArgs>(),
            other => bail!("unknown node '{other}'"),
        };
        println!("{}", serde_json::to_string_pretty(&descriptions)?);
        Ok(())
    }
}

/// Describes each parameter by its comment in the node's shipped `file`. Omits the parameters that
/// only `other_file` lists, which are for the other type of camera.
fn describe_camera_parameters(file: &str, other_file: &str) -> BTreeMap<String, String> {
    let describe_parameter = |name: String| {
        let description = match (find_comment(file, &name), find_comment(other_file, &name)) {
            (None, Some(_)) => return None,
            (comment, _) => comment.unwrap_or_default().to_owned(),
        };
        Some((name, description))
    };
    let names = NodeConfig::get_defaults().into_iter().map(|(name, _)| name);
    let clock = ("use_sim_time".into(), "true takes the node's clock from /clock".into());
    names.filter_map(describe_parameter).chain([clock]).collect()
}

/// Returns the comment on the line that sets `name`, without the `*` of a dynamic parameter.
fn find_comment<'a>(file: &'a str, name: &str) -> Option<&'a str> {
    let mut lines = file.lines().map(str::trim_start);
    let value = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    Some(value.split_once(" # ").map_or("", |(_, comment)| comment.trim_start_matches("* ")))
}

fn describe_options<T: Args>() -> BTreeMap<String, String> {
    let command = T::augment_args(Command::new("node"));
    let parameters = list_parameters(&command).into_iter();
    parameters
        .map(|(name, arg)| (name, arg.get_help().map(ToString::to_string).unwrap_or_default()))
        .collect()
}
