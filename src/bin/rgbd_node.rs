fn main() -> std::process::ExitCode {
    scene_labeler::ros::run_node(scene_labeler::sensor::CameraRig::Rgbd)
}
