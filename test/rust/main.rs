//! All tests that do not need ROS. They share one executable because linking libtorch is slow.

mod box_room;
mod camera_bag;
mod cdr;
mod containers;
mod parsers;
mod support;
mod tiny_model;
mod wire;

mod api;
mod bad_stamps;
mod bag_kinds;
mod bags;
mod calibration_files;
mod camera_info;
mod colour_streams;
mod command_outputs;
mod config;
mod dinov2;
mod encoder;
mod extrinsics;
mod fast_paths;
mod forecast;
mod frame;
mod ground;
mod hha;
mod ignore_mask;
mod import;
mod import_folder;
mod import_street;
mod import_timestamps;
mod label_formats;
mod labeller;
mod lenses;
mod messages;
mod metrics;
mod mmrnn;
mod model_file;
mod motion;
mod mutations;
mod orientation;
mod output;
mod overlap;
mod own_bags;
mod parameter_files;
mod poses;
mod regrouping;
mod regrouping_presets;
mod resume_inputs;
mod robustness;
mod rppnet;
mod scoring_scope;
mod shipped;
mod stereo;
mod stereo_calibration;
mod stream_checks;
mod sync;
mod synth_street;
mod topic_discovery;
mod training;
mod unreviewed_masks;
mod video_streams;
mod video_training;
mod workflow;
mod yaml_limits;

// Tests run in parallel, so they need the executables' short OpenMP spin too.
#[allow(dead_code)]
#[path = "../../src/bin/process/mod.rs"]
mod process;
