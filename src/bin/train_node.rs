mod process;

fn main() {
    process::keep_freed_memory();
    scene_labeler::ros::exit_process(scene_labeler::cli::run_train_node())
}
