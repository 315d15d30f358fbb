mod process;

use scene_labeler::{ros, sensor::CameraRig};

fn main() {
    process::keep_freed_memory();
    ros::exit_process(ros::run_node(CameraRig::Stereo))
}
