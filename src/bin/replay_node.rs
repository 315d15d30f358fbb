mod process;

use scene_labeler::{cli, ros};

fn main() {
    process::keep_freed_memory();
    // SAFETY: the program has not started a thread yet.
    let isolated = unsafe { ros::isolate_dds() };
    ros::exit_process(isolated.and_then(|()| cli::run_replay_node()))
}
